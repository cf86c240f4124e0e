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
    const auto joins = [&](size_t left) {
        return std::ranges::all_of(padded.substr(left, 2), [](char letter) {
            return (letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9');
        });
    };
    std::vector<size_t> places;
    for (size_t place = padded.find(wanted, 1); place != std::string::npos; place = padded.find(wanted, place + 1))
        if (!joins(place - 1) && !joins(place + wanted.size() - 1))
            places.push_back(place - 1);
    return places;
}

} // namespace burnish
