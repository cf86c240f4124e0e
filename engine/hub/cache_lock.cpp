#include "hub/cache_lock.h"

#include "core/error.h"
#include "core/text.h"

#include <thread>

namespace burnish {

CacheLock::CacheLock(const fs::path& file, const char* variable, const CancelCheck& checkCancelled) {
    const auto tryLock = [&] {
        try {
            createFolder(file.parent_path());
            return m_file.emplace(file, File::Mode::Update).tryFlock();
        } catch (const Error& error) {
            throw failure(error.problem(), concat("Set ", variable, " to a folder that you may write to."));
        }
    };
    while (!tryLock()) {
        checkCancelled();
        std::this_thread::sleep_for(cancelCheckInterval);
    }
}

} // namespace burnish
