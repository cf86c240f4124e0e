#pragma once

#include "core/files.h"

namespace burnish {

// A shared library loaded with dlopen. It is never unloaded.
class Library {
public:
    enum class Symbols : std::uint8_t {
        Lazy,    // RTLD_LAZY
        Checked, // RTLD_NOW, so that a missing symbol is reported.
        Shared,  // RTLD_LAZY | RTLD_GLOBAL
    };

    // A bare name is looked up on the system's library path.
    explicit Library(const fs::path& file, Symbols symbols = Symbols::Lazy);

    bool isLoaded() const { return m_handle != nullptr; }
    // dlerror(), if it is not loaded.
    const std::string& problem() const { return m_problem; }

    // Null if it is missing.
    template <class Function>
    Function* function(const char* name) const {
        return reinterpret_cast<Function*>(address(name));
    }

    // Calls a function that returns 0 for success, as NVIDIA's do. False too if it is missing.
    template <class... Arguments>
    bool call(const char* name, Arguments... arguments) const {
        const auto found = function<int(Arguments...)>(name);
        return found != nullptr && found(arguments...) == 0;
    }

private:
    void* address(const char* name) const;

    void* m_handle;
    std::string m_problem;
};

std::vector<fs::path> loadedLibraries();

} // namespace burnish
