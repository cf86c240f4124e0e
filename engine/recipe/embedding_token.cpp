#include "recipe/embedding_token.h"

#include "core/text.h"

#include <algorithm>

namespace burnish {

bool isValidToken(const std::string& word) {
    return !word.empty() && word.size() <= 64 && word.find_first_of(".,:/\\") == std::string::npos &&
           std::ranges::none_of(word, [](unsigned char letter) { return letter <= ' '; });
}

std::vector<size_t> findToken(const std::string& token, const std::string& text) {
    const std::string wanted = asciiLower(token);
    const std::string padded = concat(" ", asciiLower(text), " ");
    const auto isInsideWord = [&](size_t left) {
        return std::ranges::all_of(padded.substr(left, 2), [](char letter) {
            return (letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9');
        });
    };
    std::vector<size_t> offsets;
    for (size_t offset = padded.find(wanted, 1); offset != std::string::npos; offset = padded.find(wanted, offset + 1))
        if (!isInsideWord(offset - 1) && !isInsideWord(offset + wanted.size() - 1))
            offsets.push_back(offset - 1);
    return offsets;
}

} // namespace burnish
