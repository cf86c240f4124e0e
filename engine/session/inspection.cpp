#include "session/inspection.h"

#include "compute/device.h"
#include "core/text.h"
#include "data/picture_file.h"
#include "models/family.h"
#include "recipe/writing.h"
#include "runs/run_folder.h"
#include "train/preparation.h"

#include <ranges>

namespace burnish {
namespace {

std::vector<Event> replayRun(const fs::path& folder) {
    const RunFolder run{folder};
    RecipeDraft draft;
    draft.addFile(run.recipe());
    const std::string trained =
        describeWhatIsTrained(draft.resolve("sd")); // A run's recipe leaves nothing to a preset.
    RunStarted start{folder, run.plannedSteps(), concat("Opened ", folder, ", a run of ", trained, ".")};

    std::vector<Event> newestSamples;
    const auto sampleFolders = run.sampleFolders();
    for (const int64_t step : sampleFolders | std::views::keys | std::views::reverse) {
        // A stop can leave the newest round short, so earlier rounds fill its later slots.
        for (size_t slot = start.previews.size(); isFile(run.sample(step, slot)); ++slot) {
            PictureFile sample = readPicture(run.sample(step, slot));
            start.previews.push_back({sample.text["prompt"], std::nullopt});
            if (isFile(run.target(slot)))
                start.previews.back().target = readPicture(run.target(slot)).picture;
            newestSamples.emplace_back(SampleReady{step, slot, std::move(sample.picture)});
        }
    }

    std::vector<Event> events{start};
    int64_t lastStep = 0;
    for (const StepMetrics& metrics : readMetrics(run.metrics())) {
        events.emplace_back(StepFinished{metrics, std::nullopt});
        lastStep = metrics.step;
    }
    events.insert(events.end(), newestSamples.begin(), newestSamples.end());
    events.emplace_back(RunEnded{lastStep, lastStep == start.totalSteps ? Ending::Finished : Ending::Unknown});
    return events;
}

} // namespace

DeviceChosen describeBestDevice() {
    const DeviceChoice choice = chooseDevice("");
    return {choice.name, choice.reason};
}

Recipe resolveRecipe(const RecipeDraft& draft) {
    return settleRecipe(draft, *openModel(draft.model(), at::kCPU));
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
