#pragma once

#include "data/dataset.h"
#include "recipe/recipe.h"

#include <nlohmann/json_fwd.hpp>

#include <map>
#include <optional>

namespace burnish {

// The checkpoint that a run started from.
struct Parent {
    std::string runId;
    int64_t step = 0;
    fs::path checkpoint;      // Its path at the time.
    bool weightsOnly = false; // The run took its weights, and began at step 0.
};

// run.json
struct RunRecord {
    std::string id;        // Stays with the run wherever it is moved.
    int64_t startedAt = 0; // Seconds since 1970.
    int64_t totalSteps = 0;
    std::optional<Parent> parent;
    int64_t firstStep = 0; // The steps up to it were made elsewhere, and imported.
};

// The paths of a run's files.
struct RunFolder {
    fs::path root;

    // The run that holds this checkpoint, unless it has been copied out of it.
    static std::optional<RunFolder> containing(const fs::path& checkpoint);

    // The name that it was given, or else its folder's.
    std::string name() const;
    // Renames its exports too. The folder stays, since other runs and the queue refer to it.
    void rename(const std::string& newName) const;
    fs::path nameFile() const { return root / "name.txt"; }
    fs::path recipe() const { return root / "run.yaml"; }
    fs::path record() const { return root / "run.json"; }
    fs::path data() const { return root / "data.json"; }
    fs::path metrics() const { return root / "metrics.jsonl"; }
    fs::path log() const { return root / "train.log"; }
    fs::path remoteLink() const { return root / "remote.json"; } // Only in the mirror of a run on another machine.
    fs::path lock() const { return root / ".lock"; }

    fs::path checkpointsFolder() const { return root / "checkpoints"; }
    fs::path samplesFolder() const { return root / "samples"; }
    fs::path targetsFolder() const { return root / "targets"; }
    fs::path tensorBoardFolder() const { return root / "tensorboard"; }
    fs::path asideFolder() const { return root / "aside"; }
    fs::path exportsFolder() const { return root / "exports"; }
    // Of a mirror whose run may still be training there, or has files to fetch. Otherwise empty.
    std::string remoteMachine() const;
    fs::path baseFolder() const { return root / "base"; }
    fs::path checkpoint(int64_t step) const;
    fs::path exportOf(int64_t step) const; // Named after the run, since other tools list files by name.
    fs::path sample(int64_t step, size_t slot) const;
    fs::path scores(int64_t step) const;
    fs::path target(size_t slot) const;
    fs::path reference(size_t slot, size_t index) const;
    fs::path editSheet(int64_t step, size_t slot) const; // The references, the sample and the target, side by side.
    fs::path targetCaption(size_t slot) const { return target(slot).replace_extension(".txt"); }

    // The new folder of a run that is continued inside `folder`.
    RunFolder continuationIn(const fs::path& folder) const {
        return {unusedName(folder / (root.filename() += "-continued"))};
    }

    bool exists() const { return isRun(root); }
    // By step.
    std::map<int64_t, fs::path> checkpoints() const;
    std::map<int64_t, fs::path> sampleFolders() const;

    RunRecord readRecord() const;
    void writeRecord(const RunRecord& record) const;
    // The images that the run was last started or resumed with; none if data.json cannot be read.
    Dataset readData() const;
    void writeData(const Dataset& dataset) const;
};

// The folder itself, or the nearest above it, that is a run. Empty if none is.
fs::path enclosingRun(fs::path folder);

// Throws if the path is not a run, or is a newer Burnish's.
RunFolder requireRun(const fs::path& path);

// Shared by run.json and manifest.json.
nlohmann::ordered_json parentToJson(const std::optional<Parent>& parent);
std::optional<Parent> parentFromJson(const nlohmann::json& json);

int64_t secondsSince1970();

} // namespace burnish
