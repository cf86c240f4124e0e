#include "session/run_tail.h"

#include "core/text.h"
#include "recipe/recipe_writer.h"
#include "runs/metrics.h"
#include "sample/training_samples.h"
#include "session/setup_queries.h"

#include <utility>

namespace burnish {
namespace {

// The user may be editing run.yaml, which must not end the watch.
Recipe storedOrEmpty(const RunFolder& run) {
    try {
        return storedRecipe(run.root);
    } catch (const Error&) {
        return {};
    }
}

} // namespace

RunTail::RunTail(const RunFolder& run, Channel& channel, const std::string& summary)
    : m_run(&run), m_channel(&channel), m_recipeStamp(stampOf(run.recipe())) {
    Recipe recipe = storedRecipe(run.root);
    recipe.preview.images = 0; // The targets are read from the folder.
    RunStarted start = readRunSoFar(run, m_readBytes);
    start.summary =
        summary.empty() ? concat("Opened ", run.root, ", a run of ", describeWhatIsTrained(recipe), ".") : summary;
    m_totalSteps = start.totalSteps;
    m_step = start.history.empty() ? 0 : start.history.back().step;

    std::vector<SavedSample> samples = newestSamples(run);
    for (size_t slot = 0; isFile(run.target(slot)); ++slot)
        start.sampleSlots.push_back({readTargetCaption(run, slot), readImage(run.target(slot)).image});
    m_dataset = start.dataset;
    for (const TrainingSample& sample : trainingSamplesOf(recipe, *m_dataset))
        start.sampleSlots.push_back({.prompt = sample.prompt.text, .isOwn = sample.isOwn});
    m_slots = start.sampleSlots.size();
    for (size_t slot = 0; slot < m_slots; ++slot)
        start.sampleSlots[slot].references = readReferences(run, slot);
    m_prompts = recipe.preview.prompts.size();
    channel.post(std::move(start));
    m_sampleStep = samples.empty() ? 0 : samples.front().step;
    post(std::move(samples));
}

void RunTail::postSteps() {
    for (const StepMetrics& metrics : readMetrics(m_run->metrics(), m_readBytes)) {
        m_step = metrics.step;
        m_eta.recordStep(metrics.seconds);
        m_channel->post(StepFinished{metrics, m_eta.estimate(m_totalSteps - m_step, 0)});
    }
}

void RunTail::postSamples() {
    if (const FileStamp stamp = stampOf(m_run->recipe()); std::exchange(m_recipeStamp, stamp) != stamp)
        for (const Recipe recipe = storedOrEmpty(*m_run); m_prompts < recipe.preview.prompts.size();
             ++m_prompts, ++m_slots)
            m_channel->post(PromptAdded{ownSample(recipe.preview.prompts[m_prompts], recipe, *m_dataset).prompt.text,
                                        readReferences(*m_run, m_slots)});
    const auto rounds = m_run->sampleFolders();
    for (auto round = rounds.lower_bound(m_sampleStep); round != rounds.end(); ++round) {
        if (std::exchange(m_sampleStep, round->first) != round->first)
            m_nextSlot = 0;
        post(readSamples(*m_run, m_sampleStep, m_nextSlot));
    }
}

void RunTail::post(std::vector<SavedSample> samples) {
    for (SavedSample& sample : samples) {
        if (sample.slot >= m_slots) // Its prompt has yet to be read.
            continue;
        if (sample.step == m_sampleStep)
            m_nextSlot = sample.slot + 1;
        m_channel->post(toEvent(std::move(sample)));
    }
}

RunStarted readRunSoFar(const RunFolder& run, uint64_t& readBytes) {
    return {.folder = run.root,
            .totalSteps = run.readRecord().totalSteps,
            .history = readMetrics(run.metrics(), readBytes),
            .firstValLoss = readFirstValLoss(run.metrics()),
            .scores = readScoreHistory(run),
            .dataset = std::make_shared<Dataset>(run.readData())};
}

} // namespace burnish
