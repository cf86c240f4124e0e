#pragma once

#include "data/image_file.h"
#include "data/scan.h"
#include "support/support.h"

#include <archive.h>
#include <archive_entry.h>
#include <clocale>

namespace burnish::testing {

using Files = std::vector<std::pair<std::string, std::string>>; // Names and bytes.

inline fs::path messy() {
    return testsFolder() / "fixtures/messy";
}

inline fs::path dataCase(const char* name) {
    return testsFolder() / "fixtures/data-cases" / name;
}

inline Image plain(Size size, uint8_t level) {
    return {size, std::vector<uint8_t>(3 * size.width * size.height, level)};
}

// Smooth blotches, which differ with the seed and not with the size.
inline Image blotches(Size size, int seed) {
    Image coarse = plain({6, 6}, 0);
    for (size_t index = 0; index < coarse.rgb.size(); ++index)
        coarse.rgb[index] = static_cast<uint8_t>(std::hash<std::string>()(concat(seed, " ", index)));
    return applyCrop(coarse, coarse.size, {.kept = coarse.size, .scaled = size});
}

inline std::string png(int seed = 0, Size size = {12, 8}) {
    return encodePng(blotches(size, seed));
}

inline fs::path writeFiles(const Scratch& scratch, const Files& files) {
    for (const auto& [name, bytes] : files)
        scratch.write(name, bytes);
    return scratch.path();
}

// The source's path starts from the folder that the files are written to.
inline Dataset scanFiles(const Files& files, DataSource source = {}) {
    const Scratch scratch;
    source.path = resolvePath(writeFiles(scratch, files) / source.path);
    return scanDataset({source});
}

// Of the kind that its extension says.
inline fs::path writeArchive(const fs::path& path, const Files& files, const char* options = "") {
    const std::string before = std::setlocale(LC_CTYPE, nullptr);
    std::setlocale(LC_CTYPE, "C.UTF-8");
    archive* writer = archive_write_new();
    archive_write_set_format_filter_by_ext(writer, path.c_str());
    archive_write_set_options(writer, options);
    archive_write_set_passphrase(writer, "secret");
    archive_write_open_filename(writer, path.c_str());
    for (const auto& [name, bytes] : files) {
        archive_entry* entry = archive_entry_new();
        archive_entry_set_pathname(entry, name.c_str());
        archive_entry_set_filetype(entry, AE_IFREG);
        archive_entry_set_size(entry, std::ssize(bytes));
        archive_write_header(writer, entry);
        archive_write_data(writer, bytes.data(), bytes.size());
        archive_entry_free(entry);
    }
    archive_write_free(writer);
    std::setlocale(LC_CTYPE, before.c_str());
    return path;
}

// "a.png=one|other; b.png*3=", and after that "!c.png" for each problem.
inline std::string outlineOf(const Dataset& dataset) {
    std::vector<std::string> parts;
    for (const DatasetImage& image : dataset.images) {
        const int64_t repeats = image.imageSettings.repeats;
        parts.push_back(concat(image.file.name, image.imageSettings.isRegularisation ? " (class)" : "",
                               repeats == 1 ? "" : concat("*", repeats), "=", join(image.captions(), "|")));
    }
    for (const Problem& problem : dataset.findings.problems)
        parts.push_back("!" + problem.name);
    return join(parts, "; ");
}

// Empty if a run may start.
inline std::string refusalOf(const Dataset& dataset) {
    return dataset.refusal() ? dataset.refusal()->withRemedy() : "";
}

inline std::string messagesOf(const Dataset& dataset) {
    std::string text = join(dataset.findings.notes, "\n");
    for (const Problem& problem : dataset.findings.problems)
        text += "\n" + problem.message;
    return text;
}

} // namespace burnish::testing
