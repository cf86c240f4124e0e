#include "train/exception_to_error.h"

#include "compute/vram_budget.h"
#include "core/text.h"

#include <c10/util/Exception.h>

namespace burnish {
namespace {

Error outOfMemory(ErrorKind kind, const std::string& report = "") {
    return {kind,
            concat("The ", kind == ErrorKind::OutOfGpuMemory ? "GPU" : "machine", " ran out of memory",
                   report.empty() ? "" : ": ", report, "."),
            "Close other programs that use it, and try again. A run needs less with a lower `memory.budget` or "
            "`resolution`, and a sample with a smaller size or `memory.tile_vae: previews`."};
}

Error unexpected(const char* message) {
    return failure(concat("Burnish met an error that it did not expect: ", message),
                   "Please report this, with the recipe that caused it.");
}

} // namespace

Error currentError() {
    try {
        throw;
    } catch (const Error& error) {
        return error;
    } catch (const c10::Error& error) {
        if (!isOutOfMemory(error))
            return unexpected(error.what_without_backtrace());
        if (error.msg().find("DefaultCPUAllocator") != std::string::npos)
            return outOfMemory(ErrorKind::OutOfHostMemory);
        // Another library's report may have another cause after all, so it is passed on.
        const bool isCertain = dynamic_cast<const c10::OutOfMemoryError*>(&error) != nullptr;
        return outOfMemory(ErrorKind::OutOfGpuMemory, isCertain ? "" : firstLine(error.msg()));
    } catch (const std::bad_alloc&) {
        return outOfMemory(ErrorKind::OutOfHostMemory);
    } catch (const std::filesystem::filesystem_error& error) {
        return failure(concat("Cannot use ", error.path1(), ": ", error.code().message(), "."),
                       "Check the path and its permissions.");
    } catch (const std::exception& error) {
        return unexpected(error.what());
    }
}

} // namespace burnish
