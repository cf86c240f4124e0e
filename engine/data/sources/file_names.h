#pragma once

#include <string>
#include <string_view>

// Parsing and classifying file names, whose folders are separated by slashes.
namespace burnish {

// In lower case, with its dot; empty if there is none.
std::string extensionOf(std::string_view name);
inline bool isJsonName(std::string_view name) {
    return extensionOf(name) == ".json";
}
std::string_view withoutExtension(std::string_view name);
std::string_view lastPartOf(std::string_view name);
std::string_view folderOf(std::string_view name); // With its closing slash; empty at the top.

// Case-folded and in Unicode NFC.
std::string caseFolded(std::string_view name);
// A name in another encoding is percent-encoded, as in caf%E9.
std::string nameAsUtf8(const std::string& bytes);
// Without backslashes, "./" or doubled slashes.
std::string normalisePath(std::string path);
// Of a normalised Windows or POSIX path.
bool isAbsolute(std::string_view path);

// `part` is one component of a path.
bool isHiddenOrSystem(std::string_view part);

// Whether a folder is named like `images`, or like `captions`.
bool isNamedAsImages(std::string_view part);
bool isNamedAsCaptions(std::string_view part);
// The innermost folder of `name` that `isWanted`, with its slash. Empty if there is none.
std::string_view findFolder(std::string_view name, bool (*isWanted)(std::string_view part));
// `folder` is what findFolder has found in `name`.
std::string withoutFolder(std::string_view name, std::string_view folder);

// A table with such a name is read without being given explicitly.
bool isNamedAsMetadata(std::string_view name);

enum class FileKind : std::uint8_t { Image, RawPhoto, Mask, Caption, Table, Parquet, Config, Archive, Unknown };

// `Image` includes formats that cannot be decoded, so that they are reported and not silently skipped.
FileKind kindByName(std::string_view name);
// Parquet may also hold its images, which only its content shows.
bool isTable(std::string_view name);
// Whether it is a table or a config, which refers to images elsewhere.
bool describesImages(std::string_view name);

} // namespace burnish
