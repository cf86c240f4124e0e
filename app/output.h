#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

// What a command has found, on standard output.
namespace burnish {

using Json = nlohmann::ordered_json;
using Table = std::vector<std::vector<std::string>>;

inline Json orNull(std::optional<double> number) {
    return number ? Json(*number) : Json();
}

void printTable(Table rows);
// After an empty line, unless the table has only its headings.
void printSection(Table table, size_t rowLimit = SIZE_MAX);
void printJson(const Json& value);

} // namespace burnish
