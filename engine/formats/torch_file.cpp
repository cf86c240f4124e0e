#include "formats/torch_file.h"

#include "core/error.h"
#include "core/text.h"
#include "formats/torch_objects.h"
#include "formats/zip_file.h"

namespace burnish {
namespace {

constexpr std::string_view zipMagic = "PK\x03\x04";
constexpr std::string_view legacyMagic = "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";

Error bigEndian(const fs::path& path) {
    return badInput(concat(path, " was saved on a big-endian machine."),
                    "Load it in PyTorch on this one, and save it again.");
}

// The members lie in one folder of any name: data.pkl, and data/<key> for each storage.
TorchFile readZip(const fs::path& path) {
    const std::map<std::string, StoredBytes> members = zipMembers(path);
    const auto pickle = std::ranges::find_if(members, [](const auto& member) {
        return member.first.ends_with("/data.pkl") && std::ranges::count(member.first, '/') == 1;
    });
    if (pickle == members.end())
        throw badInput(concat(path, " is a zip file, but not one that torch.save wrote: it has no data.pkl."),
                       "Unpack it, and choose the checkpoint inside.");
    const std::string folder = pickle->first.substr(0, pickle->first.find('/') + 1);
    if (members.contains(folder + "constants.pkl"))
        throw badInput(concat(path, " is a TorchScript program, not a checkpoint."),
                       "Load it with torch.jit.load if you trust it, and save its `state_dict()`.");
    if (const auto order = members.find(folder + "byteorder"); order != members.end()) {
        std::string name(std::min<uint64_t>(order->second.size, 8), '\0');
        order->second.read(0, name);
        if (name == "big")
            throw bigEndian(path);
    }
    Storages storages;
    for (const auto& [name, bytes] : members)
        if (name.starts_with(folder + "data/"))
            storages[name.substr(folder.size() + 5)] = bytes;
    return rebuildObjects(Pickle(pickle->second, path).root(), storages, path);
}

// Five pickles, and then each storage as a count of values and the values.
class LegacyReader {
public:
    explicit LegacyReader(std::shared_ptr<const File> file) : m_file(std::move(file)), m_size(m_file->size()) {}

    TorchFile read() {
        readPickle(); // The magic number.
        readPickle(); // The version.
        const auto machine = readPickle();
        for (const auto& [key, value] : machine->root().entries)
            if (key->text == "little_endian" && value->integer == 0)
                throw bigEndian(m_file->path());
        const auto object = readPickle();
        const std::map<std::string_view, size_t> elementSizes = elementSizesOf(*object);
        const auto keys = readPickle();
        Storages storages;
        for (const PickleValue* key : keys->root().items) {
            const auto elementSize = elementSizes.find(key->text);
            if (elementSize == elementSizes.end() ||
                !storages.emplace(key->text, readStorage(elementSize->second)).second)
                throw damagedFile(m_file->path(), "torch.save", "its list of storages does not fit its tensors");
        }
        return rebuildObjects(object->root(), storages, m_file->path());
    }

private:
    static std::map<std::string_view, size_t> elementSizesOf(const Pickle& pickle) {
        std::map<std::string_view, size_t> elementSizes;
        for (const PickleValue& value : pickle.values()) {
            const auto* type = std::ranges::find(torchTypes, value.argument(1).name(), &TorchType::storage);
            if (value.kind == PickleValue::Kind::External && type != torchTypes.end())
                elementSizes.emplace(storageKey(value), c10::elementSize(type->type));
        }
        return elementSizes;
    }

    std::unique_ptr<Pickle> readPickle() {
        auto pickle =
            std::make_unique<Pickle>(StoredBytes::of(m_file, m_position, m_size - m_position), m_file->path());
        m_position += pickle->size();
        return pickle;
    }

    StoredBytes readStorage(size_t elementSize) {
        uint64_t count = 0;
        m_file->read(m_position, {reinterpret_cast<char*>(&count), sizeof count});
        const uint64_t start = m_position + sizeof count;
        if (start > m_size || count > (m_size - start) / elementSize)
            throw damagedFile(m_file->path(), "torch.save", concat("it is cut short at ", formatBytes(m_size)));
        m_position = start + count * elementSize;
        return StoredBytes::of(m_file, start, count * elementSize);
    }

    std::shared_ptr<const File> m_file;
    uint64_t m_size;
    uint64_t m_position = 0;
};

} // namespace

bool beginsAsTorchFile(std::string_view start) {
    return start.starts_with(zipMagic) || (start.starts_with('\x80') && start.find(legacyMagic) != std::string::npos);
}

TorchFile readTorchFile(const fs::path& path) {
    const auto file = std::make_shared<const File>(path, File::Mode::Read);
    return file->readStart(zipMagic.size()) == zipMagic ? readZip(path) : LegacyReader(file).read();
}

} // namespace burnish
