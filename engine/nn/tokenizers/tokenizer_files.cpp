#include "nn/tokenizers/tokenizer_files.h"

#include "core/error.h"
#include "core/installation.h"
#include "core/text.h"
#include "core/text_file.h"
#include "formats/json_file.h"
#include "nn/tokenizers/bpe_tokenizer.h"

#include <algorithm>
#include <numeric>

namespace burnish {
namespace {

using nlohmann::json;

constexpr uint64_t maxMergesBytes = 100'000'000;

Error malformed(const fs::path& file, const std::string& cause) {
    return badInput(concat(file, " is not part of a BPE tokenizer: ", cause, "."),
                    "Download the model's tokenizer folder again, and check that it is not another model's.");
}

void addMerge(Vocabulary& vocabulary, const std::string& merge, const fs::path& file) {
    const auto pair = split(merge, ' ');
    if (pair.size() != 2 || !vocabulary.ids.contains(pair[0] + pair[1]))
        throw malformed(file, concat("the merge `", merge.substr(0, 80), "` gives no token of the vocabulary"));
    vocabulary.mergeRanks.emplace(merge, vocabulary.mergeRanks.size());
}

void addToken(Vocabulary& vocabulary, const std::string& token, const json& id) {
    vocabulary.ids[token] = id.get<int64_t>();
    vocabulary.addedTokens.push_back(token);
}

// Appends the rules of a `pre_tokenizer`. Returns whether any of its steps splits by a pattern of its own.
bool parsePreTokenizer(const json& step, Vocabulary& vocabulary) {
    const std::string type = step.value("type", "");
    const std::string behavior = step.value("behavior", "");
    bool hasSplit = type == "Split";
    if (type == "Sequence") {
        for (const json& inner : step.value("pretokenizers", json::array()))
            hasSplit |= parsePreTokenizer(inner, vocabulary);
    } else if (type == "ByteLevel" && !step.value("add_prefix_space", false)) {
        if (step.value("use_regex", true))
            vocabulary.preTokenizer.push_back({byteLevelPattern});
    } else if (type == "Digits" && step.value("individual_digits", false)) {
        vocabulary.preTokenizer.push_back({R"(\p{N})"});
        hasSplit = true;
    } else if (hasSplit && step.value("pattern", json()).contains("Regex") &&
               (behavior == "Isolated" || (behavior == "Removed" && step.value("invert", false)))) {
        vocabulary.preTokenizer.push_back({step.at("pattern").at("Regex"), behavior == "Isolated"});
    } else {
        throw badInput(concat(vocabulary.source, " has a pre-tokenizer that Burnish does not support: ",
                              compactJson(step).substr(0, 200), "."),
                       "Check that it is this model's tokenizer.");
    }
    return hasSplit;
}

void readTokenizerJson(Vocabulary& vocabulary) {
    const json file = readJsonObject(vocabulary.source);
    file.at("model").at("vocab").get_to(vocabulary.ids);
    for (const json& merge : file.at("model").at("merges"))
        addMerge(vocabulary,
                 merge.is_string() ? merge.get<std::string>() : join(merge.get<std::vector<std::string>>(), " "),
                 vocabulary.source);
    for (const json& token : file.value("added_tokens", json::array()))
        addToken(vocabulary, token.at("content").get<std::string>(), token.at("id"));
    // A file without a Split has no pattern of its own, so the family's published one applies.
    if (const json step = file.value("pre_tokenizer", json()); step.is_object() && !parsePreTokenizer(step, vocabulary))
        vocabulary.preTokenizer.clear();
}

void readVocabAndMerges(Vocabulary& vocabulary, const fs::path& folder) {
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
    for (const ConfigFile& config : tokenizerConfigs({folder})) {
        const json listed = config.values().value("added_tokens_decoder", json::object());
        for (const auto& [id, token] : listed.items())
            if (!vocabulary.ids.contains(token.at("content")))
                addToken(vocabulary, token.at("content"), json::parse(id));
    }
}

// The ids go to the bytes, the bytes that end a word, the merges, and the two special tokens.
Vocabulary readBundledClip(int64_t tokens) {
    Vocabulary vocabulary{.source = resourcesFolder() / "clip/merges.txt"};
    const auto add = [&](const std::string& token) { vocabulary.ids.emplace(token, vocabulary.ids.size()); };
    std::string bytes(256, 0);
    std::iota(bytes.begin(), bytes.end(), 0);
    std::vector<std::string> symbols = byteSymbols(bytes);
    std::ranges::sort(symbols);
    for (const char* ending : {"", "</w>"})
        for (const std::string& symbol : symbols)
            add(symbol + ending);
    for (std::string line : split(readFile(vocabulary.source, maxMergesBytes), '\n')) {
        if (line.empty() || line.starts_with("#version") || std::ssize(vocabulary.ids) + 2 >= tokens)
            continue;
        vocabulary.mergeRanks.emplace(line, vocabulary.mergeRanks.size());
        std::erase(line, ' ');
        add(line);
    }
    add("<|startoftext|>");
    add("<|endoftext|>");
    return vocabulary;
}

} // namespace

Vocabulary readVocabulary(const TokenizerFiles& files, int64_t tokens) {
    const fs::path& folder = files.folder;
    if (folder.empty())
        return readBundledClip(tokens);
    const bool inOneFile = isFile(folder / "tokenizer.json");
    Vocabulary vocabulary{.source = folder / (inOneFile ? "tokenizer.json" : "vocab.json")};
    if (!isFile(vocabulary.source))
        throw badInput(concat(folder, " has neither tokenizer.json nor vocab.json."),
                       "Download the model's tokenizer folder.");
    try {
        if (inOneFile)
            readTokenizerJson(vocabulary);
        else
            readVocabAndMerges(vocabulary, folder);
    } catch (const json::exception&) {
        throw malformed(vocabulary.source, "its tokens or merges are missing or of the wrong type");
    }
    return vocabulary;
}

std::vector<ConfigFile> tokenizerConfigs(const TokenizerFiles& files) {
    std::vector<ConfigFile> configs;
    for (const char* name : {"tokenizer_config.json", "special_tokens_map.json"})
        if (!files.folder.empty() && isFile(files.folder / name))
            configs.emplace_back(files.folder / name);
    return configs;
}

std::string specialToken(const std::vector<ConfigFile>& configs, const std::string& key, std::string fallback) {
    for (const ConfigFile& config : configs)
        fallback = config.text(key, fallback);
    return fallback;
}

void copyTokenizer(const fs::path& from, const fs::path& to) {
    createFolder(to);
    for (const char* name : {"tokenizer.json", "vocab.json", "merges.txt", "spiece.model", "added_tokens.json",
                             "special_tokens_map.json", "chat_template.jinja"})
        if (isFile(from / name))
            writeDurably(to / name, readFile(from / name, maxMergesBytes));
    if (isFile(from / "tokenizer_config.json")) {
        json config = readJsonObject(from / "tokenizer_config.json");
        for (const char* localPath :
             {"name_or_path", "special_tokens_map_file", "tokenizer_file", "vocab_file", "merges_file"})
            config.erase(localPath);
        writeJson(to / "tokenizer_config.json", config);
    }
}

void writePublishedTokenizer(const fs::path& folder, const TokenizerFiles& files, int64_t tokens, int64_t positions) {
    createFolder(folder);
    const Vocabulary vocabulary = readBundledClip(tokens);
    std::vector<std::string> merges(vocabulary.mergeRanks.size());
    for (const auto& [pair, rank] : vocabulary.mergeRanks)
        merges[rank] = pair;
    writeDurably(folder / "merges.txt", concat("#version: 0.2\n", join(merges, "\n"), "\n"));
    writeDurably(folder / "vocab.json", json(vocabulary.ids).dump());
    writeJson(folder / "tokenizer_config.json", {{"tokenizer_class", "CLIPTokenizer"},
                                                 {"model_max_length", positions},
                                                 {"pad_token", files.padsWithZero ? "!" : "<|endoftext|>"}});
}

} // namespace burnish
