#include "formats/zip_file.h"

#include "core/error.h"
#include "core/text.h"

#include <array>
#include <mutex>
#include <zip.h>

namespace burnish {
namespace {

constexpr uint64_t maxUnpackedBytes = uint64_t{1} << 30;

Error repacked(const fs::path& path, const std::string& cause) {
    return badInput(concat(path, " has a member that ", cause, "."),
                    "If the checkpoint is inside, unpack it. Otherwise use the file as torch.save wrote it.");
}

struct Archive {
    fs::path path;
    std::unique_ptr<zip_t, decltype(&zip_discard)> zip{nullptr, zip_discard};
    std::mutex mutex;
};

bool fill(zip_file_t* member, std::span<char> into) {
    return zip_fread(member, into.data(), into.size()) == std::ssize(into);
}

bool skip(zip_file_t* member, uint64_t count) {
    std::vector<char> skipped(std::min<uint64_t>(count, 1 << 16));
    for (; count > 0; count -= skipped.size()) {
        skipped.resize(std::min<uint64_t>(count, skipped.size()));
        if (!fill(member, skipped))
            return false;
    }
    return true;
}

void readMember(Archive& archive, const zip_stat_t& info, uint64_t offset, std::span<char> into) {
    const std::scoped_lock lock(archive.mutex);
    const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> member(zip_fopen_index(archive.zip.get(), info.index, 0),
                                                                    zip_fclose);
    if (!member)
        throw damagedFile(archive.path, "zip",
                          concat("`", info.name, "` cannot be opened: ", zip_strerror(archive.zip.get())));
    const bool hasSeeked = info.comp_method == ZIP_CM_STORE
                               ? zip_fseek(member.get(), static_cast<int64_t>(offset), SEEK_SET) == 0
                               : skip(member.get(), offset);
    if (!hasSeeked || !fill(member.get(), into))
        throw damagedFile(archive.path, "zip", concat("`", info.name, "` is cut short or damaged"));
    // libzip compares the CRC on a read past the end. PyTorch can be told to leave it at 0.
    std::array<char, 1> beyond{};
    if (into.size() == info.size && info.crc != 0 && zip_fread(member.get(), beyond.data(), beyond.size()) != 0)
        throw damagedFile(archive.path, "zip", concat("`", info.name, "` does not match its checksum"));
}

} // namespace

std::map<std::string, StoredBytes> zipMembers(const fs::path& path) {
    const uint64_t fileBytes = File(path, File::Mode::Read).size();
    const auto archive = std::make_shared<Archive>();
    archive->path = path;
    archive->zip.reset(zip_open(path.c_str(), ZIP_RDONLY, nullptr));
    if (!archive->zip)
        throw damagedFile(path, "zip",
                          concat("it is cut short at ", formatBytes(fileBytes), ", or its directory is damaged"));

    std::map<std::string, StoredBytes> members;
    for (int64_t index = 0; index < zip_get_num_entries(archive->zip.get(), 0); ++index) {
        zip_stat_t info{};
        if (zip_stat_index(archive->zip.get(), index, ZIP_FL_ENC_RAW, &info) != 0 ||
            (info.comp_method == ZIP_CM_STORE && info.size > fileBytes))
            throw damagedFile(path, "zip", "its directory is damaged");
        const bool isCompressed = info.comp_method != ZIP_CM_STORE;
        if (isCompressed && info.comp_method != ZIP_CM_DEFLATE)
            throw repacked(path, "is compressed by a method other than Deflate");
        if (isCompressed && info.size > maxUnpackedBytes)
            throw repacked(path, "unpacks past the limit of 1 GiB");
        const auto read = [archive, info](uint64_t offset, std::span<char> into) {
            readMember(*archive, info, offset, into);
        };
        members[info.name] = {info.size, read, isCompressed};
    }
    return members;
}

} // namespace burnish
