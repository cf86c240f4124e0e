#pragma once

#include "core/error.h"
#include "core/files.h"

#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <vector>

namespace burnish {

// A model's JSON config. Each getter takes a default for an absent key, and throws for a bad value, naming the file,
// the key and the value.
class ConfigFile {
public:
    enum class Zero : std::uint8_t { Refused, Allowed };

    explicit ConfigFile(const fs::path& path);
    ConfigFile(fs::path source, nlohmann::json values); // For a model whose format stores no such file.

    const fs::path& path() const { return m_path; }
    const nlohmann::json& values() const { return *m_values; }
    ConfigFile with(const nlohmann::json& changes) const;
    ConfigFile section(const std::string& key) const;   // The object under that key, or an empty one.
    ConfigFile flattened(const std::string& key) const; // With that object's keys over its own.
    bool isNull(const std::string& key) const;

    int64_t count(const std::string& key, int64_t fallback) const; // At least 1.
    int64_t divisor(const std::string& key, int64_t fallback, int64_t whole) const;
    int64_t multipleOf(int64_t whole, const std::string& ratioKey,
                       double fallback) const; // Rounded down, and at least 1.
    double number(const std::string& key, double fallback) const;
    bool flag(const std::string& key, bool fallback) const;
    std::string text(const std::string& key, const std::string& fallback) const;
    std::string choice(const std::string& key, const std::string& fallback,
                       const std::vector<std::string>& allowed) const;

    std::vector<int64_t> counts(const std::string& key, Zero zero = Zero::Refused) const;
    std::vector<double> numbers(const std::string& key) const;
    std::vector<bool> flags(const std::string& key, size_t length) const;
    // One value for each level of a network, from a list or from one value for all.
    std::vector<int64_t> countPerLevel(const std::string& key, int64_t fallback, size_t levels) const;
    std::vector<std::string> choicePerLevel(const std::string& key, const std::vector<std::string>& allowed,
                                            size_t levels) const;

    // Rejects unsupported features: each key of the JSON object `defaults` must be absent or have that value.
    void requireDefaults(std::string_view defaults) const;

    Error unsupported(const std::string& key, const std::string& supported) const;

private:
    const nlohmann::json* find(const std::string& key) const; // Null when absent or null.

    fs::path m_path;
    std::shared_ptr<const nlohmann::json> m_values;
};

} // namespace burnish
