#include "models/tokenizer/vocabulary.h"

#include "core/error.h"
#include "core/text.h"
#include "core/text_file.h"
#include "formats/json_file.h"

namespace burnish {
namespace {

using nlohmann::json;

constexpr uint64_t maxMergesBytes = 100'000'000;

Error malformed(const fs::path& file, const std::string& cause) {
    return badInput(concat(file, " is not part of a CLIP tokenizer: ", cause, "."),
                    "Download the model's tokenizer folder again.");
}

void addMerge(Vocabulary& vocabulary, const std::string& pair, const fs::path& file) {
    const auto halves = split(pair, ' ');
    if (halves.size() != 2 || !vocabulary.ids.contains(halves[0] + halves[1]))
        throw malformed(file, concat("the merge `", pair.substr(0, 80), "` gives no token of the vocabulary"));
    vocabulary.mergeRanks.emplace(pair, vocabulary.mergeRanks.size());
}

void addToken(Vocabulary& vocabulary, const std::string& token, const json& id) {
    vocabulary.ids[token] = id.get<int64_t>();
    vocabulary.addedTokens.push_back(token);
}

void readOneFile(Vocabulary& vocabulary) {
    const json file = readJsonObject(vocabulary.source);
    file.at("model").at("vocab").get_to(vocabulary.ids);
    for (const json& merge : file.at("model").at("merges"))
        addMerge(vocabulary,
                 merge.is_string() ? merge.get<std::string>() : join(merge.get<std::vector<std::string>>(), " "),
                 vocabulary.source);
    for (const json& token : file.value("added_tokens", json::array()))
        addToken(vocabulary, token.at("content").get<std::string>(), token.at("id"));
}

void readSeparateFiles(Vocabulary& vocabulary, const fs::path& folder) {
    readJsonObject(vocabulary.source).get_to(vocabulary.ids);
    const fs::path merges = folder / "merges.txt";
    for (const std::string& line : split(readTextFile(merges, maxMergesBytes), '\n'))
        if (!trimmed(line).empty() && !line.starts_with("#version"))
            addMerge(vocabulary, std::string(trimmed(line)), merges);
    if (vocabulary.mergeRanks.empty())
        throw malformed(merges, "it lists no merges");
    if (isFile(folder / "added_tokens.json")) {
        const json added = readJsonObject(folder / "added_tokens.json");
        for (const auto& [token, id] : added.items())
            addToken(vocabulary, token, id);
    }
}

} // namespace

Vocabulary readVocabulary(const fs::path& folder) {
    const bool inOneFile = isFile(folder / "tokenizer.json");
    Vocabulary vocabulary{.source = folder / (inOneFile ? "tokenizer.json" : "vocab.json")};
    if (!isFile(vocabulary.source))
        throw badInput(concat(folder, " has neither tokenizer.json nor vocab.json."),
                       "Download the model's tokenizer folder.");
    try {
        if (inOneFile)
            readOneFile(vocabulary);
        else
            readSeparateFiles(vocabulary, folder);
    } catch (const json::exception&) {
        throw malformed(vocabulary.source, "its tokens or merges are missing or of the wrong type");
    }
    return vocabulary;
}

} // namespace burnish
