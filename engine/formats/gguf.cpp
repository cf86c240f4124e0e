#include "formats/gguf.h"

#include "core/text.h"
#include "formats/packed_tensor.h"
#include "formats/stored_tensor.h"

#include <ATen/ATen.h>
#include <ATen/ceil_div.h>

#include <bit>

namespace burnish {
namespace {

// Reads a header's little-endian fields in order.
class GgufCursor {
public:
    explicit GgufCursor(const File& file) : m_file(&file), m_size(file.size()) {}

    uint64_t position() const { return m_position; }
    Error damaged(std::string_view cause) const { return damagedFile(m_file->path(), "GGUF", cause); }

    void skip(uint64_t count, uint64_t bytesEach = 1) {
        if (count > (m_size - m_position) / bytesEach)
            throw damaged("it ends inside its header");
        m_position += count * bytesEach;
    }

    template <class Number>
    Number number() {
        std::array<char, sizeof(Number)> bytes{};
        take(bytes.size()).copy(bytes.data(), bytes.size());
        return std::bit_cast<Number>(bytes);
    }

    std::string text() { return std::string(take(number<uint64_t>())); }

private:
    std::string_view take(uint64_t bytes) {
        constexpr uint64_t bufferBytes = 1 << 16;
        constexpr uint64_t maxBytes = 100'000'000;
        const uint64_t start = m_position;
        skip(bytes);
        if (m_position > maxBytes)
            throw damaged("its header claims more than the limit of 100 MB");
        if (m_position > m_bufferStart + m_buffer.size()) {
            m_bufferStart = start;
            m_buffer.resize(std::min(std::max(bytes, bufferBytes), m_size - start));
            m_file->read(start, m_buffer);
        }
        return std::string_view(m_buffer).substr(start - m_bufferStart, bytes);
    }

    const File* m_file;
    uint64_t m_size;
    uint64_t m_position = 0;
    uint64_t m_bufferStart = 0;
    std::string m_buffer;
};

// Of the types that a setting may have, those that are read.
enum GgufValueType : std::uint8_t { GgufUint32 = 4, GgufInt32 = 5, GgufString = 8, GgufArray = 9 };

void skipGgufValues(GgufCursor& cursor, uint32_t type, uint64_t count) {
    constexpr std::array<uint64_t, 13> bytesByType{1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};
    if (type >= bytesByType.size() || type == GgufArray)
        throw cursor.damaged("a setting in its header has an unknown type");
    if (type != GgufString)
        cursor.skip(count, bytesByType.at(type));
    else
        for (uint64_t index = 0; index < count; ++index)
            cursor.skip(cursor.number<uint64_t>());
}

struct GgufSettings {
    Metadata texts;
    uint64_t alignment = 32;
    std::map<std::string, Shape> originalShapes; // ComfyUI-GGUF reshapes a tensor whose rows do not fill blocks.
};

void readGgufSetting(GgufCursor& cursor, GgufSettings& settings) {
    constexpr std::string_view shapePrefix = "comfy.gguf.orig_shape.";
    const std::string key = cursor.text();
    const auto type = cursor.number<uint32_t>();
    if (type == GgufString) {
        settings.texts[key] = cursor.text();
    } else if (type == GgufUint32 && key == "general.alignment") {
        settings.alignment = cursor.number<uint32_t>();
    } else if (type != GgufArray) {
        skipGgufValues(cursor, type, 1);
    } else {
        const auto itemType = cursor.number<uint32_t>();
        const auto count = cursor.number<uint64_t>();
        if (itemType != GgufInt32 || !key.starts_with(shapePrefix)) {
            skipGgufValues(cursor, itemType, count);
            return;
        }
        Shape& shape = settings.originalShapes[key.substr(shapePrefix.size())];
        while (shape.size() < count)
            shape.push_back(cursor.number<int32_t>());
    }
}

struct GgufEntry {
    std::string name;
    Shape shape;
    uint32_t type = 0;
    uint64_t offset = 0; // From the start of the data.
};

// The file lists the sizes from the innermost outwards.
GgufEntry readGgufEntry(GgufCursor& cursor, const GgufSettings& settings) {
    constexpr uint32_t maxDimensions = 8;
    GgufEntry entry{cursor.text()};
    const auto dimensions = cursor.number<uint32_t>();
    for (uint32_t index = 0; index < std::min(dimensions, maxDimensions); ++index)
        entry.shape.insert(entry.shape.begin(), cursor.number<int64_t>());
    const std::optional<uint64_t> values = bytesOfShape(entry.shape, at::kByte);
    if (const auto original = settings.originalShapes.find(entry.name); original != settings.originalShapes.end())
        entry.shape = original->second;
    if (dimensions > maxDimensions || !values || values != bytesOfShape(entry.shape, at::kByte))
        throw cursor.damaged(concat("the shape of `", entry.name, "` is malformed"));
    entry.type = cursor.number<uint32_t>();
    entry.offset = cursor.number<uint64_t>();
    return entry;
}

std::string nameOfUndecodedType(uint32_t type) {
    static const std::map<uint32_t, const char*> names{
        {9, "Q8_1"},   {15, "Q8_K"},  {16, "IQ2_XXS"}, {17, "IQ2_XS"}, {18, "IQ3_XXS"}, {19, "IQ1_S"}, {21, "IQ3_S"},
        {22, "IQ2_S"}, {29, "IQ1_M"}, {34, "TQ1_0"},   {35, "TQ2_0"},  {39, "MXFP4"},   {40, "NVFP4"}, {41, "Q1_0"}};
    return names.contains(type) ? names.at(type) : concat("GGUF's type ", type);
}

LazyTensor openGgufTensor(const std::shared_ptr<const File>& file, const GgufEntry& entry, uint64_t dataStart) {
    static const std::map<uint32_t, at::ScalarType> plainTypes{{0, at::kFloat},   {1, at::kHalf},     {24, at::kChar},
                                                               {25, at::kShort},  {26, at::kInt},     {27, at::kLong},
                                                               {28, at::kDouble}, {30, at::kBFloat16}};
    const auto stored = [&](at::ScalarType type, const Shape& shape) {
        const uint64_t bytes = bytesOfShape(shape, type).value_or(UINT64_MAX);
        const uint64_t available = file->size() - std::min(file->size(), dataStart);
        if (entry.offset > available || bytes > available - entry.offset)
            throw damagedFile(file->path(), "GGUF", concat("it is cut short at ", formatBytes(file->size())));
        return LazyTensor{type, shape, file->path(), [=, start = dataStart + entry.offset] {
                              at::Tensor tensor = at::empty(shape, type);
                              file->read(start, {static_cast<char*>(tensor.data_ptr()), bytes});
                              return tensor;
                          }};
    };
    if (plainTypes.contains(entry.type))
        return stored(plainTypes.at(entry.type), entry.shape);
    const auto known =
        std::ranges::find(ggmlTypes(), entry.type, [](const auto& each) { return static_cast<uint32_t>(each.second); });
    if (known == ggmlTypes().end())
        return unreadableTensor(file->path(), entry.name, nameOfUndecodedType(entry.type), entry.shape);

    const ggml::BlockSize block = ggml::blockSizeOf(known->second);
    const int64_t values = c10::multiply_integers(entry.shape);
    if (values == 0 || values % block.values != 0)
        throw damagedFile(file->path(), "GGUF", concat("`", entry.name, "` does not fill whole blocks"));
    const bool hasWholeRows = entry.shape.size() > 1 && values / entry.shape[0] % block.values == 0;
    const int64_t rows = hasWholeRows ? entry.shape[0] : values / block.values;
    const LazyTensor codes = stored(at::kByte, {rows, values / block.values / rows * block.bytes});
    const Packing packing{known->second};
    const LazyTensor tensor =
        unpacking({packing, [=] { return PackedValues{packing, codes.read()}; }}, entry.shape, file->path());
    return hasWholeRows ? tensor : LazyTensor{at::kFloat, entry.shape, file->path(), tensor.as(at::kFloat).read};
}

// Each dotted part of a name that llama.cpp gives, as transformers has it, by `general.architecture`.
std::string fromLlamaCppName(const std::string& name, const std::string& architecture) {
    using Parts = std::map<std::string, std::string>;
    static const Parts t5{{"enc", "encoder"},
                          {"dec", "decoder"},
                          {"blk", "block"},
                          {"token_embd", "shared"},
                          {"output", "lm_head"},
                          {"output_norm", "final_layer_norm"},
                          {"attn_norm", "layer.0.layer_norm"},
                          {"attn_q", "layer.0.SelfAttention.q"},
                          {"attn_k", "layer.0.SelfAttention.k"},
                          {"attn_v", "layer.0.SelfAttention.v"},
                          {"attn_o", "layer.0.SelfAttention.o"},
                          {"attn_rel_b", "layer.0.SelfAttention.relative_attention_bias"},
                          {"ffn_norm", "layer.1.layer_norm"},
                          {"ffn_gate", "layer.1.DenseReluDense.wi_0"},
                          {"ffn_up", "layer.1.DenseReluDense.wi_1"},
                          {"ffn_down", "layer.1.DenseReluDense.wo"}};
    const auto qwen3Under = [](const std::string& root) {
        return Parts{{"blk", root + ".layers"},
                     {"token_embd", root + ".embed_tokens"},
                     {"output", "lm_head"},
                     {"output_norm", root + ".norm"},
                     {"attn_norm", "input_layernorm"},
                     {"attn_q", "self_attn.q_proj"},
                     {"attn_k", "self_attn.k_proj"},
                     {"attn_v", "self_attn.v_proj"},
                     {"attn_output", "self_attn.o_proj"},
                     {"attn_q_norm", "self_attn.q_norm"},
                     {"attn_k_norm", "self_attn.k_norm"},
                     {"ffn_norm", "post_attention_layernorm"},
                     {"ffn_gate", "mlp.gate_proj"},
                     {"ffn_up", "mlp.up_proj"},
                     {"ffn_down", "mlp.down_proj"}};
    };
    static const std::map<std::string, Parts> byArchitecture{
        {"t5", t5}, {"t5encoder", t5}, {"qwen3", qwen3Under("model")}, {"qwen3vl", qwen3Under("model.language_model")}};
    if (!byArchitecture.contains(architecture))
        return name;
    const Parts& renames = byArchitecture.at(architecture);
    std::vector<std::string> parts = split(name, '.');
    for (std::string& part : parts)
        if (renames.contains(part))
            part = renames.at(part);
    return join(parts, ".");
}

} // namespace

GgufFile::GgufFile(const fs::path& path) {
    const auto file = std::make_shared<const File>(path, File::Mode::Read);
    GgufCursor cursor(*file);
    cursor.skip(std::string_view("GGUF").size());
    if (const auto version = cursor.number<uint32_t>(); version != 2 && version != 3)
        throw badInput(concat(path, " is a GGUF file of version ", version, ", and Burnish reads versions 2 and 3."),
                       "Get a newer copy, or this model's .safetensors file.");
    const auto tensorCount = cursor.number<uint64_t>();
    GgufSettings settings;
    for (auto left = cursor.number<uint64_t>(); left > 0; --left)
        readGgufSetting(cursor, settings);
    if (!std::has_single_bit(settings.alignment))
        throw cursor.damaged("its alignment is no power of two");
    std::vector<GgufEntry> entries;
    while (entries.size() < tensorCount)
        entries.push_back(readGgufEntry(cursor, settings));

    metadata = std::move(settings.texts);
    const std::string architecture =
        metadata.contains("general.architecture") ? metadata.at("general.architecture") : "";
    const uint64_t dataStart = at::round_up(cursor.position(), settings.alignment);
    for (const GgufEntry& entry : entries)
        if (!tensors.emplace(fromLlamaCppName(entry.name, architecture), openGgufTensor(file, entry, dataStart)).second)
            throw cursor.damaged(concat("it lists `", entry.name, "` twice"));
}

} // namespace burnish
