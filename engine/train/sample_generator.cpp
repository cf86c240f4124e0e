#include "train/sample_generator.h"

#include "core/stopwatch.h"
#include "core/text.h"
#include "data/augmentation.h"
#include "data/image_file.h"
#include "data/references.h"
#include "runs/samples.h"
#include "sample/image_similarity.h"
#include "train/exception_to_error.h"
#include "train/memory/memory_recovery.h"

namespace burnish {
namespace {

// The exception being handled, unless it must end the run: that one is thrown again.
Error survivableError() {
    try {
        throw;
    } catch (const StopRequested&) {
        throw;
    } catch (const Interruption&) {
        throw;
    } catch (const SaveAbandoned&) {
        throw;
    } catch (...) {
        Error error = currentError();
        if (error.kind() == ErrorKind::Divergence) // Of a save in the background, found by poll().
            throw;
        return error;
    }
}

} // namespace

SampleGenerator::SampleGenerator(const RunPlan& plan, const LoadedModel& model, LockedRun& folder,
                                 EncodedPrompts encoded, Channel& channel)
    : m_plan(plan), m_model(model), m_folder(folder), m_channel(channel), m_encoded(std::move(encoded)),
      m_addedPromptsReferences(
          prepareReferences(ownSample({}, plan.recipe, *plan.dataset), plan.recipe, model.family->info().transparency)),
      m_likeness(plan, channel) {
    for (const TrainingSample& sample : trainingSamplesOf(plan.recipe, *plan.dataset))
        if (!sample.target || plan.recipe.preview.everySteps > 0)
            add(sample, prepareReferences(sample, plan.recipe, model.family->info().transparency));
    const RunFolder& paths = folder.folder();
    const auto targets = std::ranges::count_if(m_slots, [](const SampleSlot& slot) { return slot.target.has_value(); });
    for (size_t stale = targets; isFile(paths.target(stale)); ++stale) {
        removeQuietly(paths.target(stale));
        removeQuietly(paths.targetCaption(stale));
    }
    for (size_t stale = m_slots.size(); isFile(paths.reference(stale, 0)); ++stale)
        writeReferences(paths, stale, {});
}

void SampleGenerator::add(const TrainingSample& sample, std::vector<Image> references) {
    SampleSlot slot{.prompt = sample.prompt.text, .isOwn = sample.isOwn, .references = std::move(references)};
    writeReferences(m_folder.folder(), m_slots.size(), slot.references);
    for (size_t index = 0; index < slot.references.size(); ++index)
        m_folder.tensorBoard().addReference(m_slots.size(), index);
    if (const std::optional<DatasetImage>& image = sample.target) {
        slot.target = prepareImage(*image, cropToCover(image->info.size, m_plan.recipe.preview.sizeOf(sample.prompt)),
                                   m_model.family->info().transparency);
        writeTarget(m_folder.folder(), m_slots.size(), *slot.target, slot.prompt);
        m_folder.tensorBoard().addTarget(m_slots.size());
    }
    m_samples.push_back(sample);
    m_slots.push_back(std::move(slot));
}

void SampleGenerator::addPrompt(const std::string& prompt) {
    add(ownSample({prompt}, m_plan.recipe, *m_plan.dataset), m_addedPromptsReferences);
}

bool SampleGenerator::isDueAt(int64_t step) const {
    const int64_t every = m_plan.recipe.preview.everySteps;
    return !m_slots.empty() && every > 0 && (step % every == 0 || step == m_plan.schedule.totalSteps);
}

bool SampleGenerator::postSaved(int64_t step) const {
    size_t current = 0;
    for (SavedSample& sample : newestSamples(m_folder.folder())) {
        if (sample.slot < m_slots.size() && sample.file.text["prompt"] == m_slots[sample.slot].prompt) {
            current += sample.step == step ? 1 : 0;
            m_channel.post(toEvent(std::move(sample)));
        }
    }
    return current == m_slots.size();
}

int64_t SampleGenerator::roundsBetween(int64_t step, int64_t lastStep) const {
    const int64_t every = m_plan.recipe.preview.everySteps;
    if (m_slots.empty() || every == 0 || step >= lastStep)
        return 0;
    return (lastStep - 1) / every - step / every + (isDueAt(lastStep) ? 1 : 0);
}

void SampleGenerator::prepareLikeness() {
    try {
        if (m_likeness.isPending())
            m_likeness.prepare();
        if (m_likeness.isReady())
            for (const int64_t step : std::exchange(m_unscoredSteps, {}))
                scoreEarlierStep(step);
    } catch (...) {
        m_likeness.report(survivableError());
    }
}

void SampleGenerator::scoreEarlierStep(int64_t step) {
    const RunFolder& run = m_folder.folder();
    m_channel.reportProgress("Scoring earlier samples");
    std::vector<SavedSample> samples = readSamples(run, step, 0, m_slots.size());
    if (samples.empty())
        return;
    StepScores scores;
    for (SavedSample& sample : samples) {
        sample.nearestImage = m_likeness.score(run, step, m_slots[sample.slot], sample.file.image, sample.scores);
        scores[sample.slot] = sample.scores;
    }
    writeScores(run, step, scores);
    m_folder.tensorBoard().addScores(step, scores);
    if (step == m_step)
        m_scores = scores;
    for (SavedSample& sample : samples)
        m_channel.post(toEvent(std::move(sample)));
}

void SampleGenerator::write(const Image& image, const SampleSettings& settings) {
    const fs::path path = m_folder.folder().sample(m_step, m_nextSlot);
    createFolder(path.parent_path());
    const auto& [caption, target, isOwn, references] = m_slots[m_nextSlot];
    if (target && !isFile(m_folder.folder().target(m_nextSlot))) // The run's first folder has been deleted.
        writeTarget(m_folder.folder(), m_nextSlot, *target, caption);
    if (!references.empty()) {
        if (!isFile(m_folder.folder().reference(m_nextSlot, 0)))
            writeReferences(m_folder.folder(), m_nextSlot, references);
        std::vector<Image> sheet = references;
        sheet.push_back(image);
        if (target)
            sheet.push_back(*target);
        writePng(m_folder.folder().editSheet(m_step, m_nextSlot), sideBySide(sheet, image.size.height), {});
    }
    const TrainingSample& sample = m_samples[m_nextSlot];
    if (sample.quotesDataset && !sample.target)
        writeTargetCaption(m_folder.folder(), m_nextSlot, sample.prompt.text);
    if (m_scores.contains(m_nextSlot))
        writeScores(m_folder.folder(), m_step, m_scores);
    writePng(path, image, sample.quotesDataset ? withCaptionHashed(settings.asText()) : settings.asText());
    m_folder.tensorBoard().addSample(m_step, m_nextSlot);
    if (!m_scores.empty() && m_nextSlot + 1 == m_slots.size())
        m_folder.tensorBoard().addScores(m_step, m_scores);
}

double SampleGenerator::generate(int64_t step, MemoryRecovery& recovery) {
    prepareLikeness();
    if (m_likeness.isPending())
        m_unscoredSteps.insert(step);

    double seconds = 0;
    Stopwatch sincePoll;
    std::string_view stage;
    const auto poll = [&](std::string_view next, int64_t) {
        stage = next;
        seconds += sincePoll.seconds();
        m_channel.poll();
        sincePoll = {};
    };
    if (std::exchange(m_step, step) != step) {
        m_nextSlot = 0;
        m_scores.clear();
    }
    while (m_nextSlot < m_slots.size()) {
        const size_t slot = m_nextSlot;
        m_channel.post(StageReached{"Generating samples", static_cast<int64_t>(slot), std::ssize(m_slots)});
        try {
            const std::optional<Image>& target = m_slots[slot].target;
            const SampleSettings settings =
                sampleSettingsOf(recovery.currentPlan().recipe, m_samples[slot].prompt, slot, m_slots[slot].references);
            Image image = generateImage(*m_model.family, settings, poll, m_encoded);
            stage = "scoring";
            const Lpips* lpips = m_plan.recipe.preview.lpips.value_or(true) ? m_model.lpips.get() : nullptr;
            Scores scores = target ? score(image, *target, lpips, m_model.family->device()) : Scores();
            std::optional<Image> nearestImage;
            if (m_likeness.isReady())
                nearestImage = m_likeness.score(m_folder.folder(), step, m_slots[slot], image, scores);
            if (scores != Scores())
                m_scores[slot] = scores;
            stage = "saving";
            write(image, settings);
            m_channel.post(SampleReady{step, slot, std::move(image), scores, std::move(nearestImage)});
            ++m_nextSlot;
        } catch (...) {
            const Error error = survivableError();
            if (recovery.recoverSample(error))
                continue;
            m_channel.notify(notices::SamplesFailed{step, std::string(stage), error});
            break;
        }
    }
    return seconds + sincePoll.seconds();
}

} // namespace burnish
