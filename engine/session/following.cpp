#include "session/following.h"

#include "core/text.h"
#include "recipe/writing.h"
#include "runs/samples.h"
#include "session/inspection.h"
#include "train/errors.h"
#include "train/pace.h"

namespace burnish {
namespace {

class Follower {
public:
    Follower(RunFolder run, Channel& channel) : m_run(std::move(run)), m_channel(&channel) {}

    RunEnded follow() {
        std::vector<Request> requests; // They wait while the trainer gets ready.
        while (const auto holder = holderOf(m_run)) {
            if (holder->phase == Holder::Phase::Preparing || holder->id != m_holder.id) {
                m_channel->post(StageReached{"Getting ready"});
                m_started = false; // A resume cuts the log back.
            }
            if (holder->phase != Holder::Phase::Preparing) {
                catchUp();
                tell(*holder);
                for (const Request request : std::exchange(requests, {}))
                    pass(request);
            }
            if (const auto request = m_channel->awaitRequest())
                requests.push_back(*request);
        }
        catchUp();
        if (m_step == m_totalSteps && m_savedStep == m_step)
            return {m_step, Ending::Finished};
        return {m_step, wasInterrupted(m_run) ? Ending::Interrupted : Ending::Stopped};
    }

private:
    void start() {
        m_started = true;
        m_totalSteps = m_run.readRecord().totalSteps;
        m_readBytes = 0;
        m_savedStep = lastKey(m_run.checkpoints());
        const Recipe recipe = storedRecipe(m_run.root);
        RunStarted start{m_run.root, m_totalSteps,
                         concat("Opened ", m_run.root, ", a run of ", describeWhatIsTrained(recipe), ".")};
        start.history = readMetrics(m_run.metrics(), m_readBytes);
        m_step = start.history.empty() ? 0 : start.history.back().step;

        std::vector<SavedSample> samples = newestSamples(m_run);
        for (size_t slot = 0; isFile(m_run.target(slot)); ++slot) {
            PictureFile target = readPicture(m_run.target(slot));
            start.previews.push_back({target.text["prompt"], std::move(target.picture)});
        }
        for (const std::string& prompt : recipe.preview.prompts)
            start.previews.push_back({prompt, std::nullopt});
        m_slots = start.previews.size();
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
            m_pace.recordStep(metrics.seconds);
            m_channel->post(StepFinished{metrics, m_pace.forecast(m_totalSteps - m_step, 0)});
        }
        if (const int64_t newest = lastKey(m_run.sampleFolders()); std::exchange(m_sampleStep, newest) != newest)
            m_nextSlot = 0;
        post(readSamples(m_run, m_sampleStep, m_nextSlot));

        if (const int64_t newest = lastKey(m_run.checkpoints()); std::exchange(m_savedStep, newest) < newest) {
            CheckpointSaved saved{newest, m_run.checkpoint(newest)};
            for (const fs::path& file : entriesOf(saved.folder))
                saved.bytes += stampOf(file).bytes;
            m_channel->post(saved);
        }
    }

    void post(std::vector<SavedSample> samples) {
        for (SavedSample& sample : samples) {
            if (sample.step == m_sampleStep)
                m_nextSlot = sample.slot + 1;
            if (sample.slot < m_slots)
                m_channel->post(SampleReady{sample.step, sample.slot, std::move(sample.file.picture)});
        }
    }

    void tell(const Holder& holder) {
        const Holder before = std::exchange(m_holder, holder);
        if (holder.phase == Holder::Phase::Paused && before.phase != holder.phase)
            m_channel->post(RunPaused());
        if (before.phase == Holder::Phase::Paused && before.phase != holder.phase)
            m_channel->post(RunContinued());
        if (!holder.trouble.empty() && holder.trouble != before.trouble)
            m_channel->post(NoticeGiven{concat("The trainer cannot save, and keeps trying. ", holder.trouble)});
    }

    void pass(Request request) {
        sendRequest(m_run, m_holder, request);
        if (request == Request::Pause && m_holder.phase == Holder::Phase::Paused)
            m_channel->post(RunPaused());
    }

    static int64_t lastKey(const std::map<int64_t, fs::path>& folders) {
        return folders.empty() ? 0 : folders.rbegin()->first;
    }

    RunFolder m_run;
    Channel* m_channel;
    Holder m_holder;
    Pace m_pace;
    bool m_started = false;
    int64_t m_totalSteps = 0;
    int64_t m_step = 0;
    int64_t m_savedStep = 0;
    uint64_t m_readBytes = 0;
    size_t m_slots = 0;
    int64_t m_sampleStep = 0;
    size_t m_nextSlot = 0;
};

} // namespace

void follow(const RunFolder& run, Channel& channel) {
    try {
        channel.post(Follower(run, channel).follow());
    } catch (const StopRequested&) {
        return; // The watcher has left.
    } catch (...) {
        channel.post(RunFailed{currentError()});
    }
}

} // namespace burnish
