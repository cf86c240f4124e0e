#include "train/previews.h"

#include "core/text.h"
#include "data/picture_file.h"
#include "train/errors.h"
#include "train/pace.h"

namespace burnish {

Previews::Previews(const PreparedRun& run, RunFolder folder) : m_run(&run), m_folder(std::move(folder)) {
    const PreviewSettings& settings = run.recipe.preview;
    if (settings.everySteps == 0)
        return;
    const std::vector<DatasetPicture>& pictures = run.dataset.pictures;
    const size_t count = std::min<size_t>(settings.pictures, pictures.size());
    for (size_t slot = 0; slot < count; ++slot) {
        const DatasetPicture& picture = pictures[slot * pictures.size() / count];
        Picture target = cropToFit(readPicture(picture.path).picture, {settled(settings.size), settled(settings.size)});
        createFolder(m_folder.target(slot).parent_path());
        writePng(m_folder.target(slot), target, {{"prompt", picture.caption}});
        m_slots.push_back({picture.caption, std::move(target)});
    }
    for (const std::string& prompt : settings.prompts)
        m_slots.push_back({prompt, std::nullopt});
}

bool Previews::areDueAt(int64_t step) const {
    return !m_slots.empty() && (step % m_run->recipe.preview.everySteps == 0 || step == m_run->schedule.totalSteps);
}

int64_t Previews::roundsBetween(int64_t step, int64_t lastStep) const {
    if (m_slots.empty() || step >= lastStep)
        return 0;
    const int64_t every = m_run->recipe.preview.everySteps;
    return (lastStep - 1) / every - step / every + (areDueAt(lastStep) ? 1 : 0);
}

SampleSettings Previews::settingsOf(size_t slot) const {
    const PreviewSettings& preview = m_run->recipe.preview;
    return {
        .prompt = m_slots[slot].prompt,
        .negative = preview.negative,
        .sampler = preview.sampler,
        .steps = preview.steps,
        .guidance = preview.guidance,
        .seed = m_run->recipe.seed + slot,
        .size = {settled(preview.size), settled(preview.size)},
    };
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
            const SampleSettings settings = settingsOf(slot);
            Picture picture = drawPicture(*m_run->model, settings, checkIn);
            const fs::path path = m_folder.sample(step, slot);
            createFolder(path.parent_path());
            writePng(path, picture, settings.asText());
            channel.post(SampleReady{step, slot, std::move(picture)});
        } catch (const StopRequested&) {
            throw;
        } catch (...) {
            const Error error = currentError();
            channel.post(
                NoticeGiven{concat("The previews of step ", step, " failed. ", error.problem(), " ", error.remedy())});
            break;
        }
    }
    return seconds + sinceCheckIn.seconds();
}

} // namespace burnish
