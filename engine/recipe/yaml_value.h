#pragma once

#include "core/error.h"
#include "core/files.h"

#include <string>
#include <vector>
#include <yaml-cpp/yaml.h>

namespace burnish {

// Where a recipe's text came from.
struct Origin {
    std::string name; // A file or an argument, as messages should call it. Empty to name none.
    fs::path folder;  // What relative paths start from.
    bool hasLines = false;
    fs::path home; // What `~/` means, if that is not this user's home.
};

// Parses within the stated limits of depth and size, and refuses a key given twice.
YAML::Node parseYaml(const std::string& text, const Origin& origin);

// Whether it is a path with a drive letter or a web address, which no folder here is the start of.
bool isElsewhere(std::string_view path);

// A piece of YAML that knows its key and origin, so that an error about it can say where it is.
class Value {
public:
    Value(const YAML::Node& node, std::string key, Origin origin);

    const YAML::Node& node() const { return m_node; }
    Value child(const YAML::Node& node, const std::string& name) const;

    bool is(std::string_view word) const;
    std::string text() const;
    fs::path path() const;
    int64_t integer(int64_t min, int64_t max) const;
    double number(double min, double max) const;
    std::vector<Value> items() const; // A lone value counts as a list of one.
    std::vector<Value> words() const; // Likewise, but text is split at commas and spaces. Each keeps this key.

    Error error(const std::string& problem, const std::string& remedy) const;
    Error mustBe(const std::string& expected) const;
    Error unknownKey(const std::string& guess) const; // `guess` may be empty.

private:
    YAML::Node m_node;
    std::string m_key;
    Origin m_origin;
};

} // namespace burnish
