#include "runs/notes.h"

#include "formats/json_file.h"
#include "runs/checkpoint_lookup.h"
#include "runs/format_version.h"

namespace burnish {
namespace {

constexpr const char* notesName = "notes.json";

} // namespace

Notes readNotes(const fs::path& checkpoint) {
    if (!isFile(checkpoint / notesName))
        return {};
    try {
        const nlohmann::json json = readJsonObject(checkpoint / notesName);
        return {json.at("pinned"), json.value("note", ""), json.value("automatic", false)};
    } catch (const std::exception&) {
        return {.pinned = true};
    }
}

void writeNotes(const fs::path& checkpoint, const Notes& notes) {
    requireKnownFormat(checkpoint);
    requireKnownFormat(RunFolder{checkpoint.parent_path().parent_path()});
    const auto readLock = lockForReading(checkpoint);
    writeJson(checkpoint / notesName,
              {{"pinned", notes.pinned}, {"note", notes.text}, {"automatic", notes.isAutomatic}});
}

void writePin(const fs::path& checkpoint, bool pinned) {
    Notes notes = readNotes(checkpoint);
    notes.pinned = pinned;
    writeNotes(checkpoint, notes);
}

} // namespace burnish
