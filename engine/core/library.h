#pragma once

#include "core/files.h"

namespace burnish {

// A shared library that is loaded while the program runs, and stays until it ends.
class Library {
public:
    enum class Symbols : std::uint8_t {
        Lazy,    // Each that it needs is found when it is first used.
        Checked, // All are found at once, so that a missing one is reported.
        Shared,  // Lazy, and the libraries that come later see its own.
    };

    // A name without a folder is sought among the system's libraries.
    explicit Library(const fs::path& file, Symbols symbols = Symbols::Lazy);

    bool isLoaded() const { return m_handle != nullptr; }
    // The loader's reason, if it is not.
    const std::string& problem() const { return m_problem; }

    // Null if it is missing.
    template <class Function>
    Function* function(const char* name) const {
        return reinterpret_cast<Function*>(address(name));
    }

    // For a function that answers 0 for success, as NVIDIA's do. False too if it is missing.
    template <class... Arguments>
    bool succeeds(const char* name, Arguments... arguments) const {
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
