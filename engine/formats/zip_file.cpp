#include "formats/zip_file.h"

#include "core/error.h"
#include "core/text.h"

#include <array>
#include <mutex>
#include <zip.h>

namespace burnish {
namespace {

constexpr uint64_t maxUnpackedBytes = uint64_t{1} << 30;

Error damagedZip(const fs::path& path, const std::string& cause) {
    return badInput(concat(path, " is not a whole zip file: ", cause, "."), "Download or copy the file again.");
}

Error repacked(const fs::path& path, const std::string& cause) {
    return badInput(concat(path, " has a member that ", cause, "."),
                    "If the checkpoint is inside, unpack it. Otherwise use the file as torch.save wrote it.");
}

struct Archive {
    fs::path path;
    std::unique_ptr<zip_t, decltype(&zip_discard)> zip{nullptr, zip_discard};
    std::mutex turn;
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

void readMember(Archive& archive, const zip_stat_t& facts, uint64_t offset, std::span<char> into) {
    const std::scoped_lock lock(archive.turn);
    const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> member(zip_fopen_index(archive.zip.get(), facts.index, 0),
                                                                    zip_fclose);
    if (!member)
        throw damagedZip(archive.path,
                         concat("`", facts.name, "` cannot be opened: ", zip_strerror(archive.zip.get())));
    const bool isThere = facts.comp_method == ZIP_CM_STORE
                             ? zip_fseek(member.get(), static_cast<int64_t>(offset), SEEK_SET) == 0
                             : skip(member.get(), offset);
    if (!isThere || !fill(member.get(), into))
        throw damagedZip(archive.path, concat("`", facts.name, "` is cut short or damaged"));
    // libzip compares the CRC on a read past the end. PyTorch can be told to leave it at 0.
    std::array<char, 1> beyond{};
    if (into.size() == facts.size && facts.crc != 0 && zip_fread(member.get(), beyond.data(), beyond.size()) != 0)
        throw damagedZip(archive.path, concat("`", facts.name, "` does not match its checksum"));
}

} // namespace

std::map<std::string, StoredBytes> zipMembers(const fs::path& path) {
    const uint64_t fileBytes = File(path, File::Mode::Read).size();
    const auto archive = std::make_shared<Archive>();
    archive->path = path;
    archive->zip.reset(zip_open(path.c_str(), ZIP_RDONLY, nullptr));
    if (!archive->zip)
        throw damagedZip(path, concat("it is cut short at ", formatBytes(fileBytes), ", or its directory is damaged"));

    std::map<std::string, StoredBytes> members;
    for (int64_t index = 0; index < zip_get_num_entries(archive->zip.get(), 0); ++index) {
        zip_stat_t facts{};
        if (zip_stat_index(archive->zip.get(), index, ZIP_FL_ENC_RAW, &facts) != 0 ||
            (facts.comp_method == ZIP_CM_STORE && facts.size > fileBytes))
            throw damagedZip(path, "its directory is damaged");
        const bool isCompressed = facts.comp_method != ZIP_CM_STORE;
        if (isCompressed && facts.comp_method != ZIP_CM_DEFLATE)
            throw repacked(path, "is compressed by a method other than Deflate");
        if (isCompressed && facts.size > maxUnpackedBytes)
            throw repacked(path, "unpacks past the limit of 1 GiB");
        const auto read = [archive, facts](uint64_t offset, std::span<char> into) {
            readMember(*archive, facts, offset, into);
        };
        members[facts.name] = {facts.size, read, isCompressed};
    }
    return members;
}

} // namespace burnish
