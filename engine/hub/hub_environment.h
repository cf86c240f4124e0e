#pragma once

#include <string>

// Hugging Face's own environment variables and token file.
namespace burnish {

inline constexpr const char* hubTokenKey = "HF_TOKEN"; // An Error is about this if a token might help.

std::string hubEndpoint(); // With no closing slash.
std::string hubToken();    // Empty if there is none.
bool isHubOffline();

} // namespace burnish
