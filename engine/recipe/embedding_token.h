#pragma once

#include <string>
#include <vector>

// The word that stands for a textual inversion embedding in a caption.
namespace burnish {

// It also becomes part of a tensor's name and of a file's.
bool isValidToken(const std::string& word);
// The offsets of its case-insensitive, whole-word matches.
std::vector<size_t> findToken(const std::string& token, const std::string& text);

} // namespace burnish
