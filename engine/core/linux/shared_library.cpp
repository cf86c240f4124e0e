#include "core/shared_library.h"

#include <dlfcn.h>
#include <link.h>

namespace burnish {

Library::Library(const fs::path& file, Symbols symbols)
    : m_handle(dlopen(file.c_str(), (symbols == Symbols::Checked ? RTLD_NOW : RTLD_LAZY) |
                                        (symbols == Symbols::Shared ? RTLD_GLOBAL : RTLD_LOCAL))),
      m_problem(isLoaded() ? "" : dlerror()) {}

void* Library::address(const char* name) const {
    return isLoaded() ? dlsym(m_handle, name) : nullptr;
}

std::vector<fs::path> loadedLibraries() {
    std::vector<fs::path> files;
    const auto add = [](dl_phdr_info* library, size_t, void* into) {
        static_cast<std::vector<fs::path>*>(into)->emplace_back(library->dlpi_name);
        return 0;
    };
    dl_iterate_phdr(add, &files);
    return files;
}

} // namespace burnish
