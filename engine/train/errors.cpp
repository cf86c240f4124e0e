#include "train/errors.h"

#include "core/text.h"

#include <c10/util/Exception.h>

namespace burnish {
namespace {

Error outOfMemory(const char* place) {
    return failure(
        concat("The ", place, " ran out of memory."),
        "Close other programs, and resume. Or resume with a `memory.budget` below the forecast in the log, and Burnish "
        "will take a leaner plan. Outside training, choose a smaller size, or set `memory.tile_vae` to `previews`.");
}

Error unexpected(const char* message) {
    return failure(concat("Burnish met a fault that it did not expect: ", message),
                   "Please report this, with the recipe that caused it.");
}

} // namespace

Error currentError() {
    try {
        throw;
    } catch (const Error& error) {
        return error;
    } catch (const c10::Error& error) {
        if (error.msg().find("DefaultCPUAllocator") != std::string::npos)
            return outOfMemory("machine");
        const bool isFull = dynamic_cast<const c10::OutOfMemoryError*>(&error) != nullptr;
        return isFull ? outOfMemory("device") : unexpected(error.what_without_backtrace());
    } catch (const std::bad_alloc&) {
        return outOfMemory("machine");
    } catch (const std::filesystem::filesystem_error& error) {
        return failure(concat("Cannot use ", error.path1(), ": ", error.code().message(), "."),
                       "Check the path and its permissions.");
    } catch (const std::exception& error) {
        return unexpected(error.what());
    }
}

} // namespace burnish
