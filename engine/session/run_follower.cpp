#include "session/run_follower.h"
#include "sample/training_samples.h"

#include "core/folder_descriptor.h"
#include "core/text.h"
#include "recipe/recipe_writer.h"
#include "runs/format_version.h"
#include "runs/metrics.h"
#include "runs/run_summaries.h"
#include "runs/samples.h"
#include "session/setup_queries.h"
#include "train/eta_estimator.h"
#include "train/exception_to_error.h"

#include <utility>

namespace burnish {
namespace {

class RunFollower {
public:
    RunFollower(RunFolder run, Channel& channel) : m_run(std::move(run)), m_channel(&channel) {}

    RunEnded follow() {
        std::vector<Command> commands; // Queued while the trainer is preparing.
        while (const auto holder = findHolder()) {
            if (holder->phase == Holder::Phase::Preparing || holder->id != m_holder.id) {
                m_channel->post(StageReached{"Getting ready"});
                m_started = false; // A resume truncates the metrics log.
            }
            if (holder->phase != Holder::Phase::Preparing) {
                const bool isNew = !m_started;
                catchUp();
                if (isNew)
                    m_channel->post(StageReached{"Training"});
                postPhase(*holder);
                for (const Command& command : std::exchange(commands, {}))
                    forward(command);
            }
            if (const auto command = m_channel->awaitCommand())
                commands.push_back(*command);
        }
        catchUp();
        if (m_savedStep == m_step && summariseRun(m_run).status == RunStatus::Finished)
            return {m_step, Ending::Finished};
        return {m_step, wasInterrupted(m_run) ? Ending::Interrupted : Ending::Stopped};
    }

private:
    // A trainer that moves to another folder locks the new one before it unlocks the old.
    std::optional<Holder> findHolder() {
        if (const fs::path current = m_pinned->place(); current != m_run.root)
            m_channel->post(RunMoved{m_run.root = current});
        if (auto holder = holderOf(m_run); holder || m_next.root.empty() || !m_next.exists())
            return holder;
        m_run = std::exchange(m_next, {});
        m_pinned = std::make_unique<FolderDescriptor>(m_run.root);
        m_started = false;
        m_channel->post(RunMoved{m_run.root});
        return holderOf(m_run);
    }

    void start() {
        m_started = true;
        m_readBytes = 0;
        m_eta = {};
        m_savedStep = lastKey(m_run.checkpoints());
        m_recipeStamp = stampOf(m_run.recipe());
        Recipe recipe = storedRecipe(m_run.root);
        recipe.preview.images = 0; // The targets are read from the folder.
        RunStarted start = readRunSoFar(m_run, m_readBytes);
        start.summary = concat("Opened ", m_run.root, ", a run of ", describeWhatIsTrained(recipe), ".");
        m_totalSteps = start.totalSteps;
        m_step = start.history.empty() ? 0 : start.history.back().step;

        std::vector<SavedSample> samples = newestSamples(m_run);
        for (size_t slot = 0; isFile(m_run.target(slot)); ++slot)
            start.sampleSlots.push_back({readTargetCaption(m_run, slot), readImage(m_run.target(slot)).image});
        m_dataset = start.dataset;
        for (const TrainingSample& sample : trainingSamplesOf(recipe, *m_dataset))
            start.sampleSlots.push_back({.prompt = sample.prompt.text, .isOwn = sample.isOwn});
        m_slots = start.sampleSlots.size();
        for (size_t slot = 0; slot < m_slots; ++slot)
            start.sampleSlots[slot].references = readReferences(m_run, slot);
        m_prompts = recipe.preview.prompts.size();
        m_channel->post(std::move(start));
        m_sampleStep = samples.empty() ? 0 : samples.front().step;
        m_nextSlot = 0;
        post(std::move(samples));
    }

    void catchUp() {
        if (!m_started)
            start();
        for (const StepMetrics& metrics : readMetrics(m_run.metrics(), m_readBytes)) {
            m_step = metrics.step;
            m_eta.recordStep(metrics.seconds);
            m_channel->post(StepFinished{metrics, m_eta.estimate(m_totalSteps - m_step, 0)});
        }
        catchUpOnSamples();
        if (const int64_t newest = lastKey(m_run.checkpoints()); std::exchange(m_savedStep, newest) < newest) {
            m_channel->post(CheckpointSaved{newest, m_run.checkpoint(newest), bytesInFolder(m_run.checkpoint(newest))});
        }
    }

    void catchUpOnSamples() {
        if (const FileStamp stamp = stampOf(m_run.recipe()); std::exchange(m_recipeStamp, stamp) != stamp)
            for (const Recipe recipe = storedOrEmpty(); m_prompts < recipe.preview.prompts.size();
                 ++m_prompts, ++m_slots)
                m_channel->post(
                    PromptAdded{ownSample(recipe.preview.prompts[m_prompts], recipe, *m_dataset).prompt.text,
                                readReferences(m_run, m_slots)});
        const auto rounds = m_run.sampleFolders();
        for (auto round = rounds.lower_bound(m_sampleStep); round != rounds.end(); ++round) {
            if (std::exchange(m_sampleStep, round->first) != round->first)
                m_nextSlot = 0;
            post(readSamples(m_run, m_sampleStep, m_nextSlot));
        }
    }

    // The user may be editing run.yaml, which must not end the watch.
    Recipe storedOrEmpty() const {
        try {
            return storedRecipe(m_run.root);
        } catch (const Error&) {
            return {};
        }
    }

    void post(std::vector<SavedSample> samples) {
        for (SavedSample& sample : samples) {
            if (sample.slot >= m_slots) // Its prompt has yet to be read.
                continue;
            if (sample.step == m_sampleStep)
                m_nextSlot = sample.slot + 1;
            m_channel->post(toEvent(std::move(sample)));
        }
    }

    void postPhase(const Holder& holder) {
        const Holder before = std::exchange(m_holder, holder);
        if (holder.phase == Holder::Phase::Paused && before.phase != holder.phase)
            m_channel->post(RunPaused());
        if (before.phase == Holder::Phase::Paused && before.phase != holder.phase)
            m_channel->post(RunContinued());
        if (holder.saveError.empty())
            m_awaitsAnswer = false;
        else if (holder.failedSaves != before.failedSaves && !std::exchange(m_awaitsAnswer, true))
            m_channel->post(SaveFailed{m_step, failure(holder.saveError, "The trainer keeps trying by itself.")});
    }

    void forward(const Command& command) {
        if (const auto* answer = std::get_if<Answer>(&command)) {
            m_awaitsAnswer = false;
            if (!answer->otherFolder.empty())
                m_next = m_run.continuationIn(answer->otherFolder);
        } else if (const auto* request = std::get_if<Request>(&command);
                   request != nullptr && *request == Request::Pause && m_holder.phase == Holder::Phase::Paused) {
            m_channel->post(RunPaused());
        }
        sendCommand(m_run, m_holder, command);
    }

    static int64_t lastKey(const std::map<int64_t, fs::path>& folders) {
        return folders.empty() ? 0 : folders.rbegin()->first;
    }

    RunFolder m_run;
    std::shared_ptr<const Dataset> m_dataset;
    std::unique_ptr<FolderDescriptor> m_pinned = std::make_unique<FolderDescriptor>(m_run.root); // It may be renamed.
    Channel* m_channel;
    RunFolder m_next; // The folder that the trainer has been told to move to.
    Holder m_holder;
    bool m_awaitsAnswer = false;
    EtaEstimator m_eta;
    bool m_started = false;
    int64_t m_totalSteps = 0;
    int64_t m_step = 0;
    int64_t m_savedStep = 0;
    uint64_t m_readBytes = 0;
    FileStamp m_recipeStamp;
    size_t m_prompts = 0;
    size_t m_slots = 0;
    int64_t m_sampleStep = 0;
    size_t m_nextSlot = 0;
};

} // namespace

RunStarted readRunSoFar(const RunFolder& run, uint64_t& readBytes) {
    return {.folder = run.root,
            .totalSteps = run.readRecord().totalSteps,
            .history = readMetrics(run.metrics(), readBytes),
            .firstValLoss = readFirstValLoss(run.metrics()),
            .scores = readScoreHistory(run),
            .dataset = std::make_shared<Dataset>(run.readData())};
}

void follow(const RunFolder& run, Channel& channel) {
    try {
        requireKnownFormat(run);
        channel.post(RunFollower(run, channel).follow());
    } catch (const StopRequested&) {
        return; // The client has gone.
    } catch (...) {
        channel.post(RunFailed{currentError()});
    }
}

} // namespace burnish
