#pragma once

#include <string>

// Hugging Face's own environment variables and token file.
namespace burnish {

std::string hubEndpoint(); // With no closing slash.
std::string hubToken();    // Empty if there is none.
bool isHubOffline();

} // namespace burnish
