#include "session/inspection.h"

#include "compute/device.h"
#include "core/text.h"
#include "data/picture_file.h"
#include "models/family.h"
#include "runs/run_folder.h"

namespace burnish {
namespace {

std::vector<Event> replayRun(const fs::path& folder) {
    const RunFolder run{folder};
    RunStarted start{.folder = folder, .totalSteps = run.plannedSteps()};

    std::vector<Event> newestSamples;
    const auto sampleFolders = run.sampleFolders();
    for (auto newest = sampleFolders.rbegin(); newest != sampleFolders.rend(); ++newest) {
        // A stop can leave the newest round short, so earlier rounds fill its later slots.
        for (size_t slot = start.previews.size(); isFile(run.sample(newest->first, slot)); ++slot) {
            PictureFile sample = readPicture(run.sample(newest->first, slot));
            start.previews.push_back({sample.text["prompt"], std::nullopt});
            if (isFile(run.target(slot)))
                start.previews.back().target = readPicture(run.target(slot)).picture;
            newestSamples.emplace_back(SampleReady{newest->first, slot, std::move(sample.picture)});
        }
    }

    std::vector<Event> events{start};
    int64_t lastStep = 0;
    for (const StepMetrics& metrics : readMetrics(run.metrics())) {
        events.emplace_back(StepFinished{metrics, std::nullopt});
        lastStep = metrics.step;
    }
    events.insert(events.end(), newestSamples.begin(), newestSamples.end());
    events.emplace_back(RunEnded{lastStep, lastStep == start.totalSteps});
    return events;
}

} // namespace

DeviceChosen describeBestDevice() {
    const DeviceChoice choice = chooseDevice("");
    return {choice.name, choice.reason};
}

Recipe resolveRecipe(const RecipeDraft& draft) {
    const auto model = openModel(draft.model(), at::kCPU);
    Recipe recipe = draft.resolve(model->facts().preset);
    recipe.resolution = recipe.resolution.value_or(model->facts().resolution);
    return recipe;
}

OpenedPaths openPaths(const std::vector<fs::path>& paths) {
    OpenedPaths opened;
    for (const fs::path& given : paths) {
        const fs::path path = resolvePath(given);
        const std::string extension = asciiLower(path.extension());
        if (isFile(path) && (extension == ".yaml" || extension == ".yml"))
            opened.recipe = path;
        else if (isFile(path / "model_index.json") || extension == ".safetensors" || extension == ".ckpt")
            opened.model = path;
        else if (RunFolder{path}.exists())
            opened.run = path;
        else
            opened.data.push_back(path);
    }
    if (!opened.recipe.empty()) { // A recipe that cannot be read must not replace the one in use.
        RecipeDraft draft;
        draft.addFile(opened.recipe);
        draft.model();
    }
    if (!opened.run.empty())
        opened.runEvents = replayRun(opened.run);
    return opened;
}

} // namespace burnish
