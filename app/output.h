#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

// Prints command results to standard output, as tables or JSON.
namespace burnish {

using Json = nlohmann::ordered_json;
using Table = std::vector<std::vector<std::string>>;

inline Json orNull(std::optional<double> number) {
    return number ? Json(*number) : Json();
}

void printTable(Table rows);
// Prints a blank line and the table, or nothing if the table has only its header.
void printSection(Table table, size_t rowLimit = SIZE_MAX);
void printJson(const Json& value);

} // namespace burnish
