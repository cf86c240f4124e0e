#include "formats/safetensors.h"

#include "core/bulk_writer.h"
#include "core/error.h"
#include "core/text.h"
#include "formats/json_file.h"
#include "formats/safetensors_limit.h"
#include "formats/stored_tensor.h"

#include <ATen/ops/empty.h>
#include <algorithm>
#include <array>
#include <bit>
#include <cassert>

namespace burnish {
namespace {

static_assert(std::endian::native == std::endian::little, "safetensors files are little-endian.");

using nlohmann::json;
using LengthBytes = std::array<char, sizeof(uint64_t)>;

struct TypeName {
    std::string_view name;
    at::ScalarType type;
};

constexpr auto typeNames = std::to_array<TypeName>({
    {"F64", at::kDouble},
    {"F32", at::kFloat},
    {"F16", at::kHalf},
    {"BF16", at::kBFloat16},
    {"F8_E4M3", at::kFloat8_e4m3fn},
    {"F8_E5M2", at::kFloat8_e5m2},
    {"F8_E4M3FNUZ", at::kFloat8_e4m3fnuz},
    {"F8_E5M2FNUZ", at::kFloat8_e5m2fnuz},
    {"I64", at::kLong},
    {"I32", at::kInt},
    {"I16", at::kShort},
    {"I8", at::kChar},
    {"U8", at::kByte},
    {"BOOL", at::kBool},
});

std::string readHeader(const File& file) {
    LengthBytes start{};
    if (file.size() < start.size())
        throw damagedFile(file.path(), "safetensors",
                          concat("it holds only ", counted(static_cast<int64_t>(file.size()), "byte")));
    file.read(0, start);
    if (std::string_view(start.data(), start.size()) == "version ")
        throw gitLfsPointer(file.path());
    const auto length = std::bit_cast<uint64_t>(start);
    if (length > maxSafetensorsHeaderBytes)
        throw damagedFile(file.path(), "safetensors", "its header claims more than the limit of 100 MB");
    if (length > file.size() - start.size())
        throw damagedFile(file.path(), "safetensors", "it ends inside its header");
    std::string header(length, '\0');
    file.read(start.size(), header);
    return header;
}

bool isSizeList(const json& entry, const char* key) {
    const auto isSize = [](const json& value) {
        return value.is_number_unsigned() && value.get<uint64_t>() <= INT64_MAX;
    };
    return entry.contains(key) && entry[key].is_array() && std::all_of(entry[key].begin(), entry[key].end(), isSize);
}

SafetensorsFile::Entry parseEntry(const fs::path& path, const std::string& name, const json& entry,
                                  uint64_t dataStart) {
    if (!isSizeList(entry, "shape") || !isSizeList(entry, "data_offsets") || entry["data_offsets"].size() != 2 ||
        !entry.contains("dtype") || !entry["dtype"].is_string())
        throw damagedFile(path, "safetensors", concat("the entry of `", name, "` is malformed"));
    const auto typeName = entry["dtype"].get<std::string>();
    const auto* type = std::ranges::find(typeNames, typeName, &TypeName::name);
    const auto shape = entry["shape"].get<Shape>();
    const auto [begin, end] = entry["data_offsets"].get<std::array<uint64_t, 2>>();
    if (type == typeNames.end() && begin <= end && bytesOfShape(shape, at::kByte))
        return {at::kByte, shape, dataStart + begin, end - begin, typeName.empty() ? "no type" : typeName};
    const std::optional<uint64_t> bytes = type != typeNames.end() ? bytesOfShape(shape, type->type) : std::nullopt;
    if (end < begin || end - begin != bytes)
        throw damagedFile(path, "safetensors",
                          concat("the bytes of `", name, "` do not fit its shape ", formatShape(shape)));
    return {type->type, shape, dataStart + begin, *bytes};
}

// Bytes may follow the last tensor: some tools append a signature or padding.
void requireContiguousData(const File& file, const std::map<std::string, SafetensorsFile::Entry>& entries,
                           uint64_t position) {
    std::vector<std::pair<uint64_t, uint64_t>> spans;
    spans.reserve(entries.size());
    for (const auto& [name, entry] : entries)
        spans.emplace_back(entry.offset, entry.bytes);
    std::ranges::sort(spans);
    const uint64_t size = file.size();
    for (const auto& [offset, bytes] : spans) {
        if (offset != position)
            throw damagedFile(file.path(), "safetensors", "its tensors overlap or leave gaps");
        if (bytes > size - position)
            throw damagedFile(file.path(), "safetensors", concat("it is cut short at ", formatBytes(size)));
        position += bytes;
    }
}

at::Tensor readEntry(const File& file, const SafetensorsFile::Entry& entry) {
    at::Tensor tensor = at::empty(entry.shape, entry.type);
    file.read(entry.offset, {static_cast<char*>(tensor.data_ptr()), entry.bytes});
    return tensor;
}

} // namespace

SafetensorsFile::SafetensorsFile(const fs::path& path) : m_file(std::make_shared<File>(path, File::Mode::Read)) {
    const std::string text = readHeader(*m_file);
    const uint64_t dataStart = sizeof(LengthBytes) + text.size();
    const json header = parseJsonObject(text, path);
    for (const auto& [name, entry] : header.items())
        if (name != "__metadata__")
            m_entries[name] = parseEntry(path, name, entry, dataStart);
    requireContiguousData(*m_file, m_entries, dataStart);
    if (const auto metadata = header.find("__metadata__"); metadata != header.end() && metadata->is_object())
        for (const auto& [key, value] : metadata->items())
            if (value.is_string())
                m_metadata[key] = value;
}

at::Tensor SafetensorsFile::read(const std::string& name) const {
    const Entry& entry = m_entries.at(name);
    if (!entry.unsupportedType.empty())
        throw unsupportedType(path(), name, entry.unsupportedType);
    return readEntry(*m_file, entry);
}

NamedTensors SafetensorsFile::readAll() const {
    NamedTensors tensors;
    for (const auto& [name, entry] : m_entries)
        tensors[name] = read(name);
    return tensors;
}

LazyTensors SafetensorsFile::lazy() const {
    LazyTensors tensors;
    for (const auto& [name, entry] : m_entries)
        tensors[name] = entry.unsupportedType.empty()
                            ? LazyTensor{entry.type, entry.shape, path(),
                                         [file = m_file, entry = entry] { return readEntry(*file, entry); }}
                            : unreadableTensor(path(), name, entry.unsupportedType, entry.shape);
    return tensors;
}

std::string writeSafetensors(const fs::path& path, const NamedTensors& tensors, Metadata metadata) {
    return streamSafetensors(path, uncopied(tensors), std::move(metadata));
}

std::string streamSafetensors(const fs::path& path, const LazyTensors& tensors, Metadata metadata) {
    metadata["format"] = "pt";
    json entries = {{"__metadata__", metadata}};
    uint64_t offset = 0;
    for (const auto& [name, tensor] : tensors) {
        entries[name] = {{"dtype", nameOfType(tensor.type)},
                         {"shape", tensor.shape},
                         {"data_offsets", {offset, offset + tensor.bytes()}}};
        offset += tensor.bytes();
    }
    std::string header = compactJson(entries);
    header.resize((header.size() + 7) / 8 * 8, ' '); // Aligns the data, for readers that map the file.

    BulkWriter file(path);
    const auto length = std::bit_cast<LengthBytes>(static_cast<uint64_t>(header.size()));
    file.add({length.data(), length.size()});
    file.add(header);
    for (const auto& [name, tensor] : tensors)
        file.add(bytesOf(tensor.read()));
    return file.finish();
}

std::string_view nameOfType(at::ScalarType type) {
    const auto* found = std::ranges::find(typeNames, type, &TypeName::type);
    assert(found != typeNames.end());
    return found->name;
}

} // namespace burnish
