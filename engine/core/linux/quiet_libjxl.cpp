#include <cstdarg>
#include <cstdio>
#include <dlfcn.h>
#include <string_view>

namespace burnish {

// Debian's libjxl prints debugging lines, even for good photos from a newer encoder, and has no switch for that. So
// this stands in front of the C library's function, and passes on what any other library prints.
// NOLINTNEXTLINE(misc-use-internal-linkage): the loader finds it.
int printUnlessFromLibjxl(FILE* stream, int flag, const char* format, va_list values) __asm__("__vfprintf_chk");

int printUnlessFromLibjxl(FILE* stream, int flag, const char* format, va_list values) {
    static const auto print = reinterpret_cast<decltype(&printUnlessFromLibjxl)>(dlsym(RTLD_NEXT, "__vfprintf_chk"));
    Dl_info caller{};
    const bool isLibjxl = dladdr(__builtin_return_address(0), &caller) != 0 &&
                          std::string_view(caller.dli_fname).find("/libjxl.") != std::string_view::npos;
    return isLibjxl ? 0 : print(stream, flag, format, values);
}

} // namespace burnish
