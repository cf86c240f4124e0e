#include "train/errors.h"

#include "core/text.h"

#include <c10/util/Exception.h>

namespace burnish {
namespace {

Error outOfMemory(const char* place) {
    return failure(concat("The ", place, " ran out of memory."),
                   "Lower `micro_batch` or the size of the pictures, train an adapter and not the full model, or close "
                   "other programs.");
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
    } catch (const c10::OutOfMemoryError&) {
        return outOfMemory("device");
    } catch (const c10::Error& error) {
        const bool allocating = error.msg().find("DefaultCPUAllocator") != std::string::npos;
        return allocating ? outOfMemory("machine") : unexpected(error.what_without_backtrace());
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
