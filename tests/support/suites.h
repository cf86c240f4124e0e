#pragma once

#include <QObject>
#include <filesystem>
#include <map>
#include <memory>

// Ends each test file. The suite takes the file's name, which is its name to CTest and to the program that holds it.
#define REGISTER_SUITE(Suite) [[maybe_unused]] const bool registered##Suite = registerSuite<Suite>(__FILE__);

namespace burnish::testing {

using SuiteMaker = std::unique_ptr<QObject> (*)();

inline std::map<std::string, SuiteMaker>& suites() {
    static std::map<std::string, SuiteMaker> byName;
    return byName;
}

template <class Suite>
bool registerSuite(const char* file) noexcept {
    const SuiteMaker make = []() -> std::unique_ptr<QObject> { return std::make_unique<Suite>(); };
    return suites().emplace(std::filesystem::path(file).stem(), make).second;
}

} // namespace burnish::testing
