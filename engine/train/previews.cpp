#include "train/previews.h"

#include "core/stopwatch.h"
#include "core/text.h"
#include "data/picture_file.h"
#include "data/variants.h"
#include "models/tiles.h"
#include "runs/samples.h"
#include "sample/scoring.h"
#include "train/errors.h"
#include "train/saver.h"

namespace burnish {

std::vector<DatasetPicture> previewedPictures(const Dataset& dataset, const PreviewSettings& settings) {
    std::vector<const DatasetPicture*> trained;
    for (const DatasetPicture& picture : dataset.pictures)
        if (!picture.heldOut && !picture.treatment.isClass)
            trained.push_back(&picture);
    std::vector<DatasetPicture> chosen(std::min<size_t>(settings.pictures, trained.size()));
    for (size_t slot = 0; slot < chosen.size(); ++slot)
        chosen[slot] = *trained[slot * trained.size() / chosen.size()];
    return chosen;
}

Size previewSize(const Recipe& recipe, const DatasetPicture& picture) {
    const int64_t side = settled(recipe.preview.size);
    return side == recipe.resolution ? Buckets(recipe).of(picture.facts.size) : Size{side, side};
}

std::optional<Size> previewSize(const Recipe& recipe, const Dataset& dataset, const std::string& caption) {
    for (const DatasetPicture& picture : dataset.pictures)
        if (picture.caption() == caption)
            return previewSize(recipe, picture);
    return std::nullopt;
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
        .precision = recipe.precision,
        .tileSide = previewTileOf(recipe),
    };
}

Previews::Previews(const PreparedRun& run, HeldRun& held, EncodedPrompts encoded)
    : m_run(&run), m_held(&held), m_encoded(std::move(encoded)) {
    const RunFolder& folder = held.folder();
    PreviewSettings settings = run.recipe.preview;
    if (settings.everySteps == 0)
        settings.pictures = 0;
    for (const DatasetPicture& picture : previewedPictures(run.dataset, settings)) {
        const size_t slot = m_slots.size();
        Picture target = preparePicture(picture, cropToCover(picture.facts.size, previewSize(run.recipe, picture)));
        writeTarget(folder, slot, target, picture.caption());
        held.board().addTarget(slot);
        m_slots.push_back({picture.caption(), std::move(target)});
    }
    for (size_t stale = m_slots.size(); isFile(folder.target(stale)); ++stale) {
        removeQuietly(folder.target(stale));
        removeQuietly(folder.targetCaption(stale));
    }
    for (const std::string& prompt : settings.prompts)
        add(prompt);
}

bool Previews::areDueAt(int64_t step) const {
    const int64_t every = m_run->recipe.preview.everySteps;
    return !m_slots.empty() && every > 0 && (step % every == 0 || step == m_run->schedule.totalSteps);
}

bool Previews::postSaved(int64_t step, Channel& channel) const {
    size_t current = 0;
    for (SavedSample& sample : newestSamples(m_held->folder())) {
        if (sample.slot < m_slots.size() && sample.file.text["prompt"] == m_slots[sample.slot].prompt) {
            current += sample.step == step ? 1 : 0;
            channel.post(SampleReady{sample.step, sample.slot, std::move(sample.file.picture), sample.scores});
        }
    }
    return current == m_slots.size();
}

int64_t Previews::roundsBetween(int64_t step, int64_t lastStep) const {
    const int64_t every = m_run->recipe.preview.everySteps;
    if (m_slots.empty() || every == 0 || step >= lastStep)
        return 0;
    return (lastStep - 1) / every - step / every + (areDueAt(lastStep) ? 1 : 0);
}

void Previews::keep(const Picture& picture, const SampleSettings& settings) {
    const fs::path path = m_held->folder().sample(m_step, m_drawn);
    createFolder(path.parent_path());
    if (const auto& [caption, target] = m_slots[m_drawn]; target && !isFile(m_held->folder().target(m_drawn)))
        writeTarget(m_held->folder(), m_drawn, *target, caption); // The run's first folder has been deleted.
    if (m_scores.contains(m_drawn))
        writeScores(m_held->folder(), m_step, m_scores);
    writePng(path, picture, m_slots[m_drawn].target ? withCaptionHashed(settings.asText()) : settings.asText());
    m_held->board().addSample(m_step, m_drawn);
    if (m_scores.contains(m_drawn) && (m_drawn + 1 == m_slots.size() || !m_slots[m_drawn + 1].target))
        m_held->board().addScores(m_step, m_scores);
}

double Previews::draw(int64_t step, Channel& channel, const std::function<bool(const Error&)>& makeRoom) {
    double seconds = 0;
    Stopwatch sinceCheckIn;
    std::string_view stage;
    const auto checkIn = [&](std::string_view next, int64_t) {
        stage = next;
        seconds += sinceCheckIn.seconds();
        channel.checkIn();
        sinceCheckIn = {};
    };
    if (std::exchange(m_step, step) != step) {
        m_drawn = 0;
        m_scores.clear();
    }
    while (m_drawn < m_slots.size()) {
        const size_t slot = m_drawn;
        channel.post(StageReached{"Drawing previews", static_cast<int64_t>(slot), std::ssize(m_slots)});
        try {
            const auto& [prompt, target] = m_slots[slot];
            SampleSettings settings = previewSettings(m_run->recipe, prompt, slot);
            if (target)
                settings.size = target->size;
            Picture picture = drawPicture(*m_run->model, settings, checkIn, m_encoded);
            stage = "scoring";
            std::optional<Scores> scores;
            if (target)
                scores = m_scores[slot] =
                    score(picture, *target, m_run->recipe.preview.lpips.value_or(true) ? m_run->lpips.get() : nullptr,
                          m_run->model->device());
            stage = "saving";
            keep(picture, settings);
            channel.post(SampleReady{step, slot, std::move(picture), scores});
            ++m_drawn;
        } catch (const StopRequested&) {
            throw;
        } catch (const Interruption&) {
            throw;
        } catch (const SaveAbandoned&) {
            throw;
        } catch (...) {
            const Error error = currentError();
            if (error.kind() == ErrorKind::Divergence) // Of a save in the background, found at a check-in.
                throw;
            if (makeRoom(error))
                continue;
            channel.post(NoticeGiven{concat("The previews of step ", step, " failed while ", stage,
                                            ", and the run goes on. ", error.withRemedy())});
            break;
        }
    }
    return seconds + sinceCheckIn.seconds();
}

} // namespace burnish
