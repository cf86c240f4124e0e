#include "train/previews.h"

#include "core/stopwatch.h"
#include "core/text.h"
#include "data/picture_file.h"
#include "data/variants.h"
#include "runs/samples.h"
#include "train/errors.h"
#include "train/saver.h"

namespace burnish {

std::vector<DatasetPicture> previewedPictures(const Dataset& dataset, const PreviewSettings& settings) {
    std::vector<DatasetPicture> chosen(std::min<size_t>(settings.pictures, dataset.pictures.size()));
    for (size_t slot = 0; slot < chosen.size(); ++slot)
        chosen[slot] = dataset.pictures[slot * dataset.pictures.size() / chosen.size()];
    return chosen;
}

SampleSettings previewSettings(const Recipe& recipe, const std::string& prompt, size_t slot) {
    const PreviewSettings& preview = recipe.preview;
    return {
        .prompt = prompt,
        .negative = preview.negative,
        .sampler = preview.sampler,
        .steps = preview.steps,
        .guidance = preview.guidance,
        .seed = recipe.seed + slot,
        .size = {settled(preview.size), settled(preview.size)},
    };
}

Previews::Previews(const PreparedRun& run, const RunFolder& folder) : m_run(&run), m_folder(&folder) {
    const PreviewSettings& settings = run.recipe.preview;
    if (settings.everySteps == 0)
        return;
    for (const DatasetPicture& picture : previewedPictures(run.dataset, settings)) {
        const size_t slot = m_slots.size();
        Picture target =
            preparePicture(picture, cropToCover(picture.facts.size, {settled(settings.size), settled(settings.size)}));
        createFolder(m_folder->target(slot).parent_path());
        writePng(m_folder->target(slot), target, {{"prompt", picture.caption()}});
        m_slots.push_back({picture.caption(), std::move(target)});
    }
    for (size_t stale = m_slots.size(); isFile(m_folder->target(stale)); ++stale)
        removeQuietly(m_folder->target(stale));
    for (const std::string& prompt : settings.prompts)
        m_slots.push_back({prompt, std::nullopt});
}

bool Previews::areDueAt(int64_t step) const {
    return !m_slots.empty() && (step % m_run->recipe.preview.everySteps == 0 || step == m_run->schedule.totalSteps);
}

bool Previews::postSaved(int64_t step, Channel& channel) const {
    size_t current = 0;
    for (SavedSample& sample : newestSamples(*m_folder)) {
        if (sample.slot < m_slots.size() && sample.file.text["prompt"] == m_slots[sample.slot].prompt) {
            current += sample.step == step ? 1 : 0;
            channel.post(SampleReady{sample.step, sample.slot, std::move(sample.file.picture)});
        }
    }
    return current == m_slots.size();
}

int64_t Previews::roundsBetween(int64_t step, int64_t lastStep) const {
    if (m_slots.empty() || step >= lastStep)
        return 0;
    const int64_t every = m_run->recipe.preview.everySteps;
    return (lastStep - 1) / every - step / every + (areDueAt(lastStep) ? 1 : 0);
}

double Previews::draw(int64_t step, Channel& channel) const {
    double seconds = 0;
    Stopwatch sinceCheckIn;
    const auto checkIn = [&](int64_t) {
        seconds += sinceCheckIn.seconds();
        channel.checkIn();
        sinceCheckIn = {};
    };
    for (size_t slot = 0; slot < m_slots.size(); ++slot) {
        channel.post(StageReached{"Drawing previews", static_cast<int64_t>(slot), std::ssize(m_slots)});
        try {
            const SampleSettings settings = previewSettings(m_run->recipe, m_slots[slot].prompt, slot);
            Picture picture = drawPicture(*m_run->model, settings, checkIn);
            const fs::path path = m_folder->sample(step, slot);
            createFolder(path.parent_path());
            writePng(path, picture, settings.asText());
            channel.post(SampleReady{step, slot, std::move(picture)});
        } catch (const StopRequested&) {
            throw;
        } catch (const SaveAbandoned&) {
            throw;
        } catch (...) {
            const Error error = currentError();
            channel.post(NoticeGiven{concat("The previews of step ", step, " failed. ", error.withRemedy())});
            break;
        }
    }
    return seconds + sinceCheckIn.seconds();
}

} // namespace burnish
