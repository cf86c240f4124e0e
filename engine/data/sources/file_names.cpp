#include "data/sources/file_names.h"

#include "core/text.h"
#include "core/text_file.h"

#include <QString>
#include <algorithm>
#include <map>
#include <set>

namespace burnish {
namespace {

std::map<std::string, FileKind> kindsByExtension() {
    std::map<std::string, FileKind> kinds;
    const auto add = [&](FileKind kind, std::string_view extensions) {
        for (const std::string& extension : split(extensions, ' '))
            kinds["." + extension] = kind;
    };
    add(FileKind::Image, "avif bmp exr gif heic heif hif jfif jp2 jpe jpeg jpg jxl png psd svg tga tif tiff webp");
    add(FileKind::RawPhoto, "arw cr2 cr3 dng nef nrw orf pef raf rw2 srw");
    add(FileKind::Caption, "caption txt");
    add(FileKind::Table, "csv json jsonl ndjson tsv");
    add(FileKind::Parquet, "arrow parquet");
    add(FileKind::Config, "toml");
    add(FileKind::Archive, "7z bz2 cbz gz rar tar tgz xz zip zst");
    return kinds;
}

} // namespace

std::string extensionOf(std::string_view name) {
    return asciiLower(std::string(name.substr(withoutExtension(name).size())));
}

std::string_view withoutExtension(std::string_view name) {
    const size_t dot = name.rfind('.');
    return dot != std::string_view::npos && dot > folderOf(name).size() ? name.substr(0, dot) : name;
}

std::string_view lastPartOf(std::string_view name) {
    return name.substr(folderOf(name).size());
}

std::string_view folderOf(std::string_view name) {
    return name.substr(0, name.rfind('/') + 1);
}

std::string caseFolded(std::string_view name) {
    if (isAscii(name))
        return asciiLower(std::string(name));
    return QString::fromUtf8(name).normalized(QString::NormalizationForm_C).toCaseFolded().toStdString();
}

std::string nameAsUtf8(const std::string& bytes) {
    if (isUtf8(bytes))
        return bytes;
    return QByteArray::fromStdString(bytes).toPercentEncoding(" /()[],+&").toStdString();
}

std::string normalisePath(std::string path) {
    std::ranges::replace(path, '\\', '/');
    return fs::path(path).lexically_normal();
}

bool isAbsolute(std::string_view path) {
    return path.starts_with('/') || path.find(":/") == 1;
}

bool isHiddenOrSystem(std::string_view part) {
    static const std::set<std::string> names{"$recycle.bin", "@eadir",      "__macosx",
                                             "__pycache__",  "desktop.ini", "ehthumbs.db",
                                             "icon\r",       "lost+found",  "system volume information",
                                             "thumbs.db"};
    return part.starts_with('.') || part.starts_with("~$") || part.ends_with("Zone.Identifier") ||
           names.contains(asciiLower(std::string(part)));
}

bool isNamedAsImages(std::string_view part) {
    static const std::set<std::string> names{"image", "images", "img", "imgs", "photos", "pics", "pictures"};
    return names.contains(asciiLower(std::string(part)));
}

bool isNamedAsCaptions(std::string_view part) {
    static const std::set<std::string> names{"caption", "captions", "prompts", "tags", "text", "texts", "txt"};
    return names.contains(asciiLower(std::string(part)));
}

std::string_view findFolder(std::string_view name, bool (*isWanted)(std::string_view part)) {
    for (std::string_view above = folderOf(name); !above.empty();) {
        const std::string_view part = lastPartOf(above.substr(0, above.size() - 1));
        if (isWanted(part))
            return above.substr(above.size() - part.size() - 1);
        above.remove_suffix(part.size() + 1);
    }
    return name.substr(0, 0);
}

std::string withoutFolder(std::string_view name, std::string_view folder) {
    return std::string(name).erase(folder.data() - name.data(), folder.size());
}

bool isNamedAsMetadata(std::string_view name) {
    const std::string part = caseFolded(lastPartOf(name));
    return part.find("meta") != std::string::npos || part.find("caption") != std::string::npos;
}

FileKind kindByName(std::string_view name) {
    static const std::map<std::string, FileKind> kinds = kindsByExtension();
    const auto found = kinds.find(extensionOf(name));
    if (found == kinds.end())
        return FileKind::Unknown;
    const std::string_view stem = withoutExtension(name);
    const bool isMask = stem.ends_with("-masklabel") || stem.ends_with("-condlabel"); // OneTrainer's.
    return found->second == FileKind::Image && isMask ? FileKind::Mask : found->second;
}

bool isTable(std::string_view name) {
    const FileKind kind = kindByName(name);
    return kind == FileKind::Table || kind == FileKind::Parquet;
}

bool describesImages(std::string_view name) {
    const FileKind kind = kindByName(name);
    return kind == FileKind::Table || kind == FileKind::Config ||
           (kind == FileKind::Parquet && isNamedAsMetadata(name));
}

} // namespace burnish
