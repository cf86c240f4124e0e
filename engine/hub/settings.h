#pragma once

#include <string>

// What the user has told Hugging Face's own tools, in the same variables and files.
namespace burnish {

std::string hubEndpoint(); // With no closing slash.
std::string hubToken();    // Empty if there is none.
bool isHubOffline();

} // namespace burnish
