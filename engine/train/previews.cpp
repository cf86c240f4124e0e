#include "train/previews.h"

#include "core/stopwatch.h"
#include "core/text.h"
#include "data/image_file.h"
#include "data/variants.h"
#include "models/tiles.h"
#include "runs/samples.h"
#include "sample/scoring.h"
#include "train/errors.h"
#include "train/saver.h"

namespace burnish {

std::vector<DatasetImage> previewedImages(const Dataset& dataset, const PreviewSettings& settings) {
    std::vector<const DatasetImage*> trained;
    for (const DatasetImage& image : dataset.images)
        if (!image.heldOut && !image.treatment.isClass)
            trained.push_back(&image);
    std::vector<DatasetImage> chosen(std::min<size_t>(settings.images, trained.size()));
    for (size_t slot = 0; slot < chosen.size(); ++slot)
        chosen[slot] = *trained[slot * trained.size() / chosen.size()];
    return chosen;
}

Size previewSize(const Recipe& recipe, const DatasetImage& image) {
    const int64_t side = settled(recipe.preview.size);
    return side == recipe.resolution ? Buckets(recipe).of(image.facts.size) : Size{side, side};
}

std::optional<Size> previewSize(const Recipe& recipe, const Dataset& dataset, const std::string& caption) {
    for (const DatasetImage& image : dataset.images)
        if (image.caption() == caption)
            return previewSize(recipe, image);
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

Previews::Previews(const PreparedRun& run, LockedRun& held, EncodedPrompts encoded)
    : m_run(&run), m_held(&held), m_encoded(std::move(encoded)) {
    const RunFolder& folder = held.folder();
    PreviewSettings settings = run.recipe.preview;
    if (settings.everySteps == 0)
        settings.images = 0;
    for (const DatasetImage& image : previewedImages(run.dataset, settings)) {
        const size_t slot = m_slots.size();
        Image target = prepareImage(image, cropToCover(image.facts.size, previewSize(run.recipe, image)));
        writeTarget(folder, slot, target, image.caption());
        held.board().addTarget(slot);
        m_slots.push_back({image.caption(), std::move(target)});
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
            channel.post(SampleReady{sample.step, sample.slot, std::move(sample.file.image), sample.scores});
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

void Previews::keep(const Image& image, const SampleSettings& settings) {
    const fs::path path = m_held->folder().sample(m_step, m_drawn);
    createFolder(path.parent_path());
    if (const auto& [caption, target] = m_slots[m_drawn]; target && !isFile(m_held->folder().target(m_drawn)))
        writeTarget(m_held->folder(), m_drawn, *target, caption); // The run's first folder has been deleted.
    if (m_scores.contains(m_drawn))
        writeScores(m_held->folder(), m_step, m_scores);
    writePng(path, image, m_slots[m_drawn].target ? withCaptionHashed(settings.asText()) : settings.asText());
    m_held->board().addSample(m_step, m_drawn);
    if (m_scores.contains(m_drawn) && (m_drawn + 1 == m_slots.size() || !m_slots[m_drawn + 1].target))
        m_held->board().addScores(m_step, m_scores);
}

double Previews::draw(int64_t step, Channel& channel, const std::function<bool(const Error&)>& makeRoom) {
    double seconds = 0;
    Stopwatch sinceCheckIn;
    std::string_view stage;
    const auto poll = [&](std::string_view next, int64_t) {
        stage = next;
        seconds += sinceCheckIn.seconds();
        channel.poll();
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
            Image image = drawImage(*m_run->model, settings, poll, m_encoded);
            stage = "scoring";
            std::optional<Scores> scores;
            if (target)
                scores = m_scores[slot] =
                    score(image, *target, m_run->recipe.preview.lpips.value_or(true) ? m_run->lpips.get() : nullptr,
                          m_run->model->device());
            stage = "saving";
            keep(image, settings);
            channel.post(SampleReady{step, slot, std::move(image), scores});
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
