#include "formats/npy.h"

#include "core/error.h"
#include "core/text.h"
#include "formats/stored_tensor.h"

#include <array>
#include <cassert>
#include <charconv>

namespace burnish {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr size_t maxNpyHeaderBytes = 10'000; // As in numpy.load.

struct NpyType {
    std::string_view name;
    at::ScalarType type;
};

constexpr auto npyTypes = std::to_array<NpyType>({
    {"<f8", at::kDouble},
    {"<f4", at::kFloat},
    {"<f2", at::kHalf},
    {"<i8", at::kLong},
    {"<i4", at::kInt},
    {"<i2", at::kShort},
    {"|i1", at::kChar},
    {"|u1", at::kByte},
    {"|b1", at::kBool},
});

struct Header {
    std::string text; // A Python dict.
    uint64_t end = 0;
};

Header readNpyHeader(const File& file) {
    const std::string start = file.readStart(12);
    if (start.starts_with("version "))
        throw gitLfsPointer(file.path());
    if (start.size() < 12)
        throw damagedFile(file.path(), ".npy", concat("it holds only ", counted(std::ssize(start), "byte")));
    const char version = start[magic.size()];
    if (!start.starts_with(magic) || version < 1 || version > 3)
        throw damagedFile(file.path(), ".npy", "it does not begin as one");
    uint32_t length = 0;
    const size_t offset = 8 + start.copy(reinterpret_cast<char*>(&length), version == 1 ? 2 : 4, 8);
    if (length > maxNpyHeaderBytes)
        throw damagedFile(file.path(), ".npy", "its header claims more than the limit of 10,000 bytes");
    if (offset + length > file.size())
        throw damagedFile(file.path(), ".npy", "it ends inside its header");
    Header header{std::string(length, '\0'), offset + length};
    file.read(offset, header.text);
    std::erase(header.text, ' ');
    std::ranges::replace(header.text, '"', '\'');
    return header;
}

std::string_view between(std::string_view header, std::string_view before, std::string_view anyAfter,
                         const fs::path& path) {
    const size_t start = header.find(before);
    const size_t end = start == std::string_view::npos ? start : header.find_first_of(anyAfter, start + before.size());
    if (end == std::string_view::npos)
        throw damagedFile(path, ".npy", "its header does not describe a plain array");
    return header.substr(0, end).substr(start + before.size());
}

Shape parseShape(std::string_view text, const fs::path& path) {
    std::vector<std::string> dimensions = split(text, ',');
    if (dimensions.back().empty())
        dimensions.pop_back();
    Shape shape;
    for (std::string& dimension : dimensions) {
        if (dimension.ends_with('L')) // From Python 2.
            dimension.pop_back();
        const auto [end, error] =
            std::from_chars(dimension.data(), dimension.data() + dimension.size(), shape.emplace_back());
        if (error != std::errc() || end != dimension.data() + dimension.size())
            throw damagedFile(path, ".npy", "its shape is malformed");
    }
    return shape;
}

TensorLayout parseLayout(std::string_view header, const fs::path& path) {
    const std::string_view typeName = between(header, "'descr':'", "'", path);
    const auto* type = std::ranges::find(npyTypes, typeName, &NpyType::name);
    if (type == npyTypes.end())
        throw badInput(concat(path, " has the unsupported type ", typeName, "."), "Save the array as float32.");
    const Shape shape = parseShape(between(header, "'shape':(", ")", path), path);
    if (!bytesOfShape(shape, type->type))
        throw damagedFile(path, ".npy", concat("no array has the shape ", formatShape(shape)));
    const std::string_view fortranOrder = between(header, "'fortran_order':", ",}", path);
    if (fortranOrder == "False")
        return {type->type, shape, rowMajorStrides(shape)};
    if (fortranOrder != "True")
        throw damagedFile(path, ".npy", "its order is malformed");
    const Shape reversed = rowMajorStrides({shape.rbegin(), shape.rend()});
    return {type->type, shape, {reversed.rbegin(), reversed.rend()}};
}

std::string headerOf(const at::Tensor& tensor) {
    const auto* type = std::ranges::find(npyTypes, tensor.scalar_type(), &NpyType::type);
    assert(type != npyTypes.end());
    std::string text = concat("{'descr': '", type->name, "', 'fortran_order': False, 'shape': (",
                              join(tensor.sizes(), ", "), tensor.dim() == 1 ? "," : "", "), }");
    if (tensor.dim() > 0) // NumPy leaves room for the first dimension to grow to 21 digits.
        text.append(21 - toText(tensor.size(0)).size(), ' ');
    constexpr size_t alignment = 64;
    text.append(alignment - (magic.size() + 4 + text.size() + 1) % alignment, ' ') += '\n';
    const std::string versionAndLength{1, 0, static_cast<char>(text.size()), static_cast<char>(text.size() >> 8)};
    return concat(magic, versionAndLength, text);
}

} // namespace

LazyTensor readNpy(const fs::path& path) {
    const File file(path, File::Mode::Read);
    const Header header = readNpyHeader(file);
    const TensorLayout layout = parseLayout(header.text, path);
    const uint64_t size = file.size();
    if (!layout.byteSpanIfFits(size - header.end))
        throw damagedFile(path, ".npy", concat("it is cut short at ", formatBytes(size)));
    return {layout.type, layout.shape, path, [path, layout, size, start = header.end] {
                return layout.read(
                    StoredBytes::of(std::make_shared<File>(path, File::Mode::Read), start, size - start));
            }};
}

void writeNpy(const fs::path& path, const at::Tensor& tensor) {
    const at::ScalarType type = tensor.scalar_type() == at::kBFloat16 ? at::kFloat : tensor.scalar_type();
    const at::Tensor values = tensor.detach().cpu().to(type).contiguous();
    const std::string header = headerOf(values);
    File file(path, File::Mode::Replace);
    file.write(0, header);
    file.write(header.size(), bytesOf(values));
}

} // namespace burnish
