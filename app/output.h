#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

// What a command has found, on standard output.
namespace burnish {

using Table = std::vector<std::vector<std::string>>;

void printTable(const Table& rows);
void printJson(const nlohmann::ordered_json& value);

} // namespace burnish
