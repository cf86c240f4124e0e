#include "runs/run_folder.h"

#include "core/error.h"
#include "core/text.h"
#include "formats/config_file.h"
#include "formats/json_file.h"
#include "recipe/writing.h"

#include <charconv>

namespace burnish {
namespace {

constexpr std::string_view stepPrefix = "step-";

std::string stepName(int64_t step) {
    return concat(stepPrefix, zeroPadded(step, 8));
}

std::string slotName(size_t slot) {
    return zeroPadded(static_cast<int64_t>(slot), 2) + ".png";
}

std::map<int64_t, fs::path> stepFolders(const fs::path& parent) {
    std::map<int64_t, fs::path> folders;
    std::error_code ignored;
    for (const fs::directory_entry& entry : fs::directory_iterator(parent, ignored)) {
        const std::string name = entry.path().filename();
        int64_t step = 0;
        if (name.starts_with(stepPrefix))
            std::from_chars(name.data() + stepPrefix.size(), name.data() + name.size(), step);
        if (name == stepName(step))
            folders[step] = entry.path();
    }
    return folders;
}

void requireVacant(const RunFolder& folder) {
    const std::string remedy = "Choose a new or empty folder for the run.";
    if (isFile(folder.root))
        throw badInput(concat(folder.root, " is a file."), remedy);
    std::error_code ignored;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder.root, ignored))
        if (entry.path() != folder.lock())
            throw badInput(concat(folder.root, " already holds ", folder.exists() ? "a run" : "other files", "."),
                           remedy);
}

} // namespace

fs::path RunFolder::checkpoint(int64_t step) const {
    return root / "checkpoints" / stepName(step);
}

fs::path RunFolder::sample(int64_t step, size_t slot) const {
    return root / "samples" / stepName(step) / slotName(slot);
}

fs::path RunFolder::target(size_t slot) const {
    return root / "targets" / slotName(slot);
}

std::map<int64_t, fs::path> RunFolder::checkpoints() const {
    return stepFolders(root / "checkpoints");
}

std::map<int64_t, fs::path> RunFolder::sampleFolders() const {
    return stepFolders(root / "samples");
}

int64_t RunFolder::plannedSteps() const {
    return static_cast<int64_t>(ConfigFile(data()).number("steps", 0));
}

NewRun::NewRun(const fs::path& root) : m_folder{resolvePath(root)}, m_madeFolder(!isFolder(m_folder.root)) {
    requireVacant(m_folder);
    createFolder(m_folder.root);
    if (!m_lock.emplace(m_folder.lock(), File::Mode::Append).tryLock())
        throw badInput(concat("Another Burnish is training in ", m_folder.root, "."),
                       "Choose another folder for this run.");
    requireVacant(m_folder); // Another trainer may have come and gone before we took the lock.

    const fs::path trial = m_folder.root / ".trial";
    writeDurably(trial, "trial");
    fs::remove(trial);
}

NewRun::~NewRun() {
    std::error_code ignored;
    if (isFile(m_folder.metrics()) && !fs::is_empty(m_folder.metrics(), ignored))
        return;
    for (const fs::path& ours : {m_folder.recipe(), m_folder.data(), m_folder.metrics(), m_folder.root / "samples",
                                 m_folder.root / "targets", m_folder.lock()})
        fs::remove_all(ours, ignored);
    if (m_madeFolder)
        fs::remove(m_folder.root, ignored);
}

void NewRun::begin(const Recipe& recipe, const Dataset& dataset, int64_t totalSteps) {
    auto pictures = nlohmann::ordered_json::array();
    for (const DatasetPicture& picture : dataset.pictures)
        pictures.push_back({{"path", picture.path.string()},
                            {"hash", picture.hash},
                            {"caption", picture.caption},
                            {"repeats", picture.repeats}});
    writeJson(m_folder.data(), {{"steps", totalSteps}, {"pictures", std::move(pictures)}});
    writeDurably(m_folder.recipe(), toYaml(recipe)); // Last, because it is what makes the folder a run.
    syncFolder(m_folder.root.parent_path());
}

} // namespace burnish
