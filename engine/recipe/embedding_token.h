#pragma once

#include <string>
#include <vector>

// The word that stands for a textual inversion embedding in a caption.
namespace burnish {

// It also becomes part of a tensor's name and of a file's.
bool isValidToken(const std::string& word);
// Its offsets in the text, in any case, and not as part of a longer word.
std::vector<size_t> findToken(const std::string& token, const std::string& text);

} // namespace burnish
