#include "hub/cuda_download.h"

#include "core/error.h"
#include "core/os_resources.h"
#include "core/text.h"
#include "hub/cache_lock.h"
#include "hub/verified_download.h"

#include <QRegularExpression>
#include <QUrl>
#include <archive.h>
#include <archive_entry.h>

namespace burnish {
namespace {

constexpr size_t blockBytes = 1UL << 20U;

std::string packageIndex() {
    const std::string index = environmentVariable("PIP_INDEX_URL", "https://pypi.org/simple");
    return index.substr(0, index.find_last_not_of('/') + 1);
}

// An index lists a package's files as links that end in their checksums (PEP 503).
std::string findUrl(const PinnedWheel& wheel, const CancelCheck& checkCancelled) {
    const std::string page = concat(packageIndex(), "/", wheel.name, "/");
    const auto link = QRegularExpression(QString(R"(href="([^"#]*)#sha256=%1)").arg(wheel.sha256.c_str()))
                          .match(QString::fromStdString(downloadText(page, checkCancelled).text));
    if (!link.hasMatch())
        throw DownloadFailure("the index lacks the version that Burnish needs");
    return QUrl(QString::fromStdString(page)).resolved(link.captured(1)).toEncoded().toStdString();
}

// The file name for a library or a licence. Empty for other members, which are skipped.
fs::path unpackedNameOf(const fs::path& member, const PinnedWheel& wheel) {
    std::string name = member.filename();
    if (member.parent_path().filename() == "lib" && name.find(".so") != std::string::npos)
        return name;
    return asciiLower(name).starts_with("licen") ? concat(wheel.name, "-", name) : "";
}

void unpack(const fs::path& file, const PinnedWheel& wheel, const CancelCheck& checkCancelled) {
    const std::unique_ptr<archive, decltype(&archive_read_free)> zip(archive_read_new(), archive_read_free);
    const auto check = [&](la_ssize_t result) {
        if (result < 0)
            throw failure(concat("Cannot unpack ", file, "."), "Delete it, and try again.");
        return result;
    };
    archive_read_support_format_zip(zip.get());
    check(archive_read_open_filename(zip.get(), file.c_str(), blockBytes));
    std::string block(blockBytes, '\0');
    for (archive_entry* member = nullptr; check(archive_read_next_header(zip.get(), &member)) != ARCHIVE_EOF;) {
        const fs::path name = unpackedNameOf(archive_entry_pathname(member), wheel);
        if (name.empty())
            continue;
        File unpacked(file.parent_path() / name, File::Mode::Replace);
        while (const size_t count = check(archive_read_data(zip.get(), block.data(), block.size()))) {
            unpacked.write(unpacked.size(), {block.data(), count});
            checkCancelled();
        }
        unpacked.sync();
    }
}

fs::path unpackedMarkerOf(const PinnedWheel& wheel, const fs::path& folder) {
    return folder / concat(".", wheel.name, "-unpacked");
}

void fetchWheel(const PinnedWheel& wheel, const fs::path& folder, const std::function<void(uint64_t)>& onProgress) {
    const fs::path file = folder / (wheel.name + ".whl");
    try {
        if (!isFile(file)) {
            const std::string url = findUrl(wheel, [&] { onProgress(stampOf(incompleteOf(file)).bytes); });
            downloadChecked({wheel.name, url, wheel.bytes, wheel.sha256}, file, onProgress);
        }
    } catch (const DownloadFailure& cause) {
        throw failure(
            concat("Cannot download ", wheel.name, " from ", redactedUrl(packageIndex()), ": ", cause.what(), "."),
            "Check the network and try again: what has arrived is kept. PIP_INDEX_URL can name a mirror.");
    }
    unpack(file, wheel, [&] { onProgress(wheel.bytes); });
    writeDurably(unpackedMarkerOf(wheel, folder), "");
    removeQuietly(file);
}

// Unpacked, the libraries take under 1.5 times the download, plus one wheel at a time.
void requireDiskSpace(const CudaLibraries& libraries, const fs::path& folder) {
    const uint64_t maxBytes = libraries.downloadBytes() * 7 / 4;
    const uint64_t neededBytes = maxBytes - std::min(maxBytes, bytesInFolder(folder));
    if (const uint64_t freeBytes = freeDiskBytes(folder); freeBytes < neededBytes)
        throw failure(
            concat("The CUDA libraries need ", formatBytes(neededBytes), " in ", folder.parent_path(), ", where ",
                   formatBytes(freeBytes), " is free."),
            concat("Free ", formatBytes(neededBytes - freeBytes), ", or set XDG_CACHE_HOME to another drive."));
}

} // namespace

void fetchCudaLibraries(const CudaLibraries& libraries, const FetchProgress& onProgress) {
    if (libraries.wheels.empty())
        throw badInput(
            "This build has a LibTorch other than the pinned one, and does not know which CUDA libraries fit it.",
            "Install those that came with that LibTorch, as docs/building.md describes.");
    const uint64_t total = libraries.downloadBytes();
    const CacheLock lock(concat(libraries.folder, ".lock"), "XDG_CACHE_HOME", [&] { onProgress(0, 0); });
    if (libraries.areFetched())
        return;
    const fs::path partial = partialOf(libraries.folder);
    createFolder(partial);
    requireDiskSpace(libraries, partial);
    uint64_t done = 0;
    for (const PinnedWheel& wheel : libraries.wheels) {
        if (!isFile(unpackedMarkerOf(wheel, partial)))
            fetchWheel(wheel, partial, [&](uint64_t bytes) { onProgress(done + bytes, total); });
        done += wheel.bytes;
    }
    renameDurably(partial, libraries.folder);
}

} // namespace burnish
