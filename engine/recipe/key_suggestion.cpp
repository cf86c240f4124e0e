#include "recipe/key_suggestion.h"

#include "core/text.h"
#include "recipe/keys.h"

#include <algorithm>

namespace burnish {
namespace {

// Either its name or its title begins as `section` does, so "optimiser", "scheduler" and "samples" all fit.
bool isInSection(const std::string& key, const std::string& section) {
    const std::vector<std::string> parts = split(key, '.');
    const std::string stem = section.substr(0, 5);
    return parts.size() > 1 && (key.starts_with(stem) || asciiLower(sectionTitle(parts.front())).starts_with(stem));
}

} // namespace

std::string suggestKey(const std::string& unknown, const std::vector<KnownKey>& known) {
    const std::vector<std::string> parts = split(unknown, '.');
    const std::string word = parts.empty() ? "" : parts.back();
    std::vector<std::string> names;
    std::string best;
    int bestScore = 0;
    for (const KnownKey& key : known) {
        names.push_back(key.name);
        const bool isSameWord = split(key.name, '.').back() == word;
        const bool isSynonym = join(split(asciiLower(key.title), ' '), "_") == word ||
                               concat(" ", key.aliases, " ").find(concat(" ", word, " ")) != std::string::npos;
        if (word.empty() || (!isSameWord && !isSynonym))
            continue;
        const int score = (isSameWord ? 2 : 1) + (parts.size() > 1 && isInSection(key.name, parts.front()) ? 2 : 0);
        if (score > bestScore) {
            bestScore = score;
            best = key.name;
        }
    }
    return best.empty() ? nearest(unknown, names) : best;
}

} // namespace burnish
