#include "nn/tokenizers/t5_tokenizer.h"

#include "core/hash.h"
#include "core/text.h"
#include "formats/json_file.h"
#include "nn/tokenizers/regex.h"

#include <protozero/pbf_writer.hpp>
#include <sentencepiece_processor.h>

namespace burnish {
namespace {

using nlohmann::json;

constexpr uint64_t maxModelBytes = 100'000'000;
constexpr int64_t defaultSentinels = 100;

Error malformed(const fs::path& file) {
    return badInput(concat(file, " is not a whole tokenizer of T5."),
                    "Download it again, or name T5's with `model.tokenizer`.", {{"model.tokenizer", ""}});
}

std::string decodeBase64(std::string_view text) {
    constexpr std::string_view digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    std::string bytes;
    size_t bits = 0;
    unsigned pendingBits = 0;
    for (const char digit : text.substr(0, text.find('='))) {
        bits = bits << 6U | (digits.find(digit) & 63U);
        pendingBits += 6;
        if (pendingBits >= 8) {
            pendingBits -= 8;
            bytes += static_cast<char>(bits >> pendingBits);
        }
    }
    return bytes;
}

// SentencePiece's normalisation table, which may lie inside a Sequence normaliser.
std::string precompiledCharsMap(const json& normaliser) {
    if (!normaliser.is_object())
        return "";
    std::string table = decodeBase64(normaliser.value("precompiled_charsmap", ""));
    for (const json& inner : normaliser.value("normalizers", json::array()))
        table += precompiledCharsMap(inner);
    return table;
}

// Turns tokenizer.json back into the protobuf that spiece.model holds. The field numbers are those of
// sentencepiece_model.proto.
std::string toModelProto(const json& file, Vocabulary& vocabulary) {
    enum PieceType : std::uint8_t { Normal = 1, Unknown, Control };
    for (const json& token : file.value("added_tokens", json::array()))
        vocabulary.ids[vocabulary.addedTokens.emplace_back(token.at("content"))] = token.at("id");

    std::string bytes;
    protozero::pbf_writer model(bytes);
    int64_t id = 0;
    for (const json& entry : file.at("model").at("vocab")) {
        const std::string text = entry.at(0);
        const PieceType type = vocabulary.ids.contains(text) ? Control : Normal;
        protozero::pbf_writer piece(model, 1);
        piece.add_string(1, text);
        piece.add_float(2, entry.at(1));
        piece.add_enum(3, id++ == file.at("model").at("unk_id") ? Unknown : type);
    }
    protozero::pbf_writer(model, 3).add_bytes(2, precompiledCharsMap(file.value("normalizer", json())));
    return bytes;
}

// U+0020 for every kind of space and line end.
std::string normaliseWhitespace(std::string_view text) {
    static const Regex whitespace(R"(\s)", {});
    requireUtf8(text);
    std::string result;
    for (size_t index = 0; const std::string_view part : whitespace.split(text))
        result += index++ % 2 == 0 ? part : " ";
    return result;
}

// transformers adds the <extra_id_N> tokens after the pieces, counting down.
void addSentinels(Vocabulary& vocabulary, const TokenizerFiles& files) {
    auto count = static_cast<double>(defaultSentinels);
    for (const ConfigFile& config : tokenizerConfigs(files))
        count = config.number("extra_ids", count);
    for (auto number = static_cast<int64_t>(std::clamp(count, 0.0, 1e4)) - 1; number >= 0; --number)
        vocabulary.ids.emplace(vocabulary.addedTokens.emplace_back(concat("<extra_id_", number, ">")),
                               vocabulary.ids.size());
}

} // namespace

T5Tokenizer::T5Tokenizer(const TokenizerFiles& files, int64_t vocabularySize)
    : m_pieces(std::make_shared<sentencepiece::SentencePieceProcessor>()) {
    const bool isJson = isFile(files.folder / "tokenizer.json");
    const fs::path& source = m_vocabulary.source = files.folder / (isJson ? "tokenizer.json" : "spiece.model");
    if (!isFile(source))
        throw badInput(concat(files.folder, " has neither tokenizer.json nor spiece.model."),
                       "Download the model's tokenizer folder, or name another with `model.tokenizer`.",
                       {{"model.tokenizer", ""}});
    std::string model;
    try {
        model = isJson ? toModelProto(readJsonObject(source), m_vocabulary) : readFile(source, maxModelBytes);
    } catch (const json::exception&) {
        throw malformed(source);
    }
    if (!m_pieces->LoadFromSerializedProto(model).ok())
        throw malformed(source);

    for (int id = 0; id < m_pieces->GetPieceSize(); ++id) {
        m_vocabulary.ids.emplace(m_pieces->IdToPiece(id), id);
        if (!isJson && (m_pieces->IsControl(id) || m_pieces->IsUnknown(id)))
            m_vocabulary.addedTokens.push_back(m_pieces->IdToPiece(id));
    }
    if (!isJson)
        addSentinels(m_vocabulary, files);
    m_vocabulary.requireIdsBelow(vocabularySize);
    m_end = m_vocabulary.requireToken("</s>", "eos_token");
    m_padding = m_vocabulary.requireToken("<pad>", "pad_token");
    m_fingerprint = concat(hash64(model), " ", m_vocabulary.fingerprint());
}

std::vector<int64_t> T5Tokenizer::tokenize(const std::string& text) const {
    std::vector<int64_t> all =
        m_vocabulary.tokenize(normaliseWhitespace(text), [this](std::string_view plain, std::vector<int64_t>& ids) {
            std::ranges::copy(m_pieces->EncodeAsIds(plain), std::back_inserter(ids));
        });
    all.push_back(m_end);
    return all;
}

} // namespace burnish
