#include "nn/tokenizers/vocabulary.h"

#include "core/error.h"
#include "core/hash.h"
#include "core/text.h"

namespace burnish {
namespace {

constexpr const char* mismatchRemedy = "Check that the tokenizer and the text encoder come from the same model.";

} // namespace

Vocabulary::Ids Vocabulary::tokenize(std::string_view text,
                                     const std::function<void(std::string_view, Ids&)>& tokenizePlain) const {
    Ids found;
    while (!text.empty()) {
        size_t plainLength = text.size();
        std::string_view added;
        for (const std::string& token : addedTokens) {
            const size_t position = token.empty() ? std::string::npos : text.find(token);
            if (position < plainLength || (position == plainLength && token.size() > added.size())) {
                plainLength = position;
                added = token;
            }
        }
        tokenizePlain(text.substr(0, plainLength), found);
        if (!added.empty())
            found.push_back(ids.at(std::string(added)));
        text.remove_prefix(plainLength + added.size());
    }
    return found;
}

void Vocabulary::requireIdsBelow(int64_t tokens) const {
    for (const auto& [token, id] : ids)
        if (id < 0 || id >= tokens)
            throw badInput(concat(source, " gives `", token, "` the id ", id, ", but the text encoder has ",
                                  counted(tokens, "token"), "."),
                           mismatchRemedy);
}

int64_t Vocabulary::requireToken(const std::string& token, const std::string& role) const {
    if (!ids.contains(token))
        throw badInput(concat(source, " lacks the ", role, " `", token, "`."), mismatchRemedy);
    return ids.at(token);
}

std::string Vocabulary::fingerprint() const {
    uint64_t entries = 0; // A sum, since the tables have no order.
    for (const auto& [token, id] : ids)
        entries += hash64(concat(token, "=", id));
    for (const auto& [pair, rank] : mergeRanks)
        entries += hash64(concat(pair, "#", rank));
    return concat(entries, " ", join(addedTokens, " "), " ");
}

} // namespace burnish
