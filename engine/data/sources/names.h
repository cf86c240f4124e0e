#pragma once

#include <string>
#include <string_view>

// What can be told of a file from its name, which has slashes between its folders.
namespace burnish {

// In lower case, with its dot; empty if there is none.
std::string extensionOf(std::string_view name);
std::string_view withoutExtension(std::string_view name);
std::string_view lastPartOf(std::string_view name);
std::string_view folderOf(std::string_view name); // With its closing slash; empty at the top.

// Equal for names that differ only in case or in their Unicode normal form.
std::string folded(std::string_view name);
// A name in another encoding is percent-encoded, as in caf%E9.
std::string nameAsUtf8(const std::string& bytes);
// Without backslashes, "./" or doubled slashes.
std::string tidyPath(std::string path);
// Of a tidy path, on Windows or elsewhere.
bool isAbsolute(std::string_view path);

// Of one file or folder, without the folders above it.
bool isLitter(std::string_view part);

// Of one folder, likewise: `images` and the like, and `captions` and the like.
bool isNamedAsImages(std::string_view part);
bool isNamedAsCaptions(std::string_view part);
// The innermost folder of `name` that `isWanted`, with its slash. Empty if there is none.
std::string_view findFolder(std::string_view name, bool (*isWanted)(std::string_view part));
// `folder` is what findFolder has found in `name`.
std::string withoutFolder(std::string_view name, std::string_view folder);

// Of a table: whether it is read when it is only found.
bool isNamedAsMetadata(std::string_view name);

enum class FileKind : std::uint8_t { Image, RawPhoto, Mask, Caption, Table, Parquet, Config, Archive, Unknown };

// `Image` includes formats that cannot be decoded, so that they are reported and not passed over in silence.
FileKind kindByName(std::string_view name);
// A table or a config, which stands for images that lie elsewhere.
bool describesImages(std::string_view name);

} // namespace burnish
