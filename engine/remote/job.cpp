#include "remote/agent.h"

#include "core/hardware_monitor.h"
#include "core/signals.h"
#include "core/text.h"
#include "models/files/base_skeleton.h"
#include "remote/host_folder.h"
#include "remote/wire.h"
#include "session/session.h"
#include "session/setup_queries.h"
#include "train/exception_to_error.h"

#include <list>
#include <thread>

namespace burnish {
namespace {

constexpr std::chrono::milliseconds jobInterval(20);
constexpr double stageSeconds = 0.25;
// Nobody may be there to answer, and the machine is paid by the hour.
constexpr double confirmationSeconds = 600;
constexpr double saveRetrySeconds = 30;

// What cannot be written yet stays in memory.
class EventLog {
public:
    explicit EventLog(JobFolder folder) : m_folder(std::move(folder)), m_file(m_folder.events(), File::Mode::Replace) {}

    void add(const JobEvent& event) {
        m_unwritten += frameOf(event);
        flush();
    }

    void flush() {
        for (int attempt = 0; attempt < 2 && !m_unwritten.empty(); ++attempt) {
            try {
                m_file.write(m_writtenBytes, m_unwritten);
                m_writtenBytes += std::exchange(m_unwritten, {}).size();
            } catch (const Error&) {
                removeQuietly(m_folder.reserve());
            }
        }
    }

private:
    JobFolder m_folder;
    File m_file;
    std::string m_unwritten;
    uint64_t m_writtenBytes = 0;
};

bool isUsedByOtherPrograms(const std::string& slot) {
    const std::vector<GpuReading> gpus = HardwareMonitor().read().gpus;
    for (size_t index = 0; index < gpus.size(); ++index)
        if (slot == concat("cuda:", index))
            return gpus[index].usedBytes.value_or(0) > gpus[index].totalBytes.value_or(0) / 4;
    return false;
}

class Job {
public:
    explicit Job(JobFolder folder) : m_folder(std::move(folder)) {}

    void run() {
        try {
            auto request = readFrameFile(m_folder.request()).get<JobRequest>();
            if (takeSlots(request))
                train(std::move(request));
            else
                m_log.add(RunEnded());
        } catch (...) {
            m_log.add(RunFailed{currentError()});
        }
    }

private:
    bool claim(const std::string& slot) {
        createFolder(m_host.slot(slot).parent_path());
        if (m_slots.emplace_back(m_host.slot(slot), File::Mode::Update).tryLock())
            return true;
        m_slots.pop_back();
        return false;
    }

    // It may share with other programs, and never with another job.
    bool pickSlot(JobRequest& request, bool mayShare) {
        for (const std::string& slot : request.slots) {
            if (!claim(slot))
                continue;
            if (mayShare || !isUsedByOtherPrograms(slot)) {
                request.devices = slot == "cpu" ? request.devices : slot;
                return true;
            }
            m_slots.pop_back();
        }
        return false;
    }

    bool isFirstInLine() const {
        return std::ranges::none_of(entriesOf(m_host.jobs()), [&](const fs::path& other) {
            const std::optional<Holder> holder = holderOf({other});
            return holder && holder->phase == Holder::Phase::Preparing &&
                   stampOf(JobFolder{other}.request()).modified < stampOf(m_folder.request()).modified;
        });
    }

    bool trySlots(JobRequest& request) {
        if (request.isQueued)
            return isFirstInLine() && pickSlot(request, false);
        if (request.slots.front() == "cpu") { // Only the queue waits for that.
            claim("cpu");
            return true;
        }
        if (request.picksSlot)
            return pickSlot(request, false) || pickSlot(request, true);
        if (!std::ranges::all_of(request.slots, std::bind_front(&Job::claim, this)))
            m_slots.clear();
        return !m_slots.empty();
    }

    // False if it is stopped while it waits.
    bool takeSlots(JobRequest& request) {
        for (; !trySlots(request); std::this_thread::sleep_for(10 * jobInterval)) {
            if (m_activity.empty()) {
                m_log.add(notices::Relayed{"The run waits there until a GPU is free."});
                apply(StageReached{"Waiting for a free GPU"});
            }
            const std::optional<Command> command = m_lock.takeCommand();
            if ((command && isStop(*command)) || deferredSignal() != 0 || !isFile(m_folder.request()))
                return false;
        }
        m_lock.publishPhase(Holder::Phase::Training);
        return true;
    }

    void train(JobRequest job) {
        m_run = m_folder.run(job.runName);
        m_asks = job.interactive;
        if (job.isNamedByFolder) // The trainer would number a folder that exists.
            fs::remove(m_run.root);
        Session session(TrainRequest{.draft = RecipeDraft(std::move(job.draft)),
                                     .folder = m_run.root,
                                     .isNamedByFolder = job.isNamedByFolder,
                                     .devices = job.devices,
                                     .stopAt = job.stopAt,
                                     .from = job.from,
                                     .weightsOnly = job.weightsOnly,
                                     .interactive = job.interactive,
                                     .sentDataset = std::make_shared<SentDataset>(SentDataset{
                                         {std::move(job.images), std::move(job.findings)}, m_folder.generated()})});
        for (; !m_hasEnded; std::this_thread::sleep_for(jobInterval)) {
            for (const Event& event : session.takeEvents())
                std::visit([this](const auto& each) { this->apply(each); }, event);
            m_log.flush();
            forwardCommands(session);
            if (!m_hasEnded && (!isFile(m_folder.request()) || (m_hasStepped && !m_run.exists())))
                abandon();
        }
    }

    void forwardCommands(Session& session) {
        if (deferredSignal() != 0)
            session.send(Request::Stop);
        if (const std::optional<Command> command = m_lock.takeCommand()) {
            session.send(*command);
            if (std::holds_alternative<Answer>(*command))
                settleQuestion();
        }
        if (m_answerDelay && m_sinceQuestion.seconds() > *m_answerDelay) {
            m_answerDelay.reset();
            session.send(Answer{});
            if (!m_isSaveFailing)
                settleQuestion();
        }
    }

    void ask(double delaySeconds) {
        m_answerDelay = m_asks ? std::optional(delaySeconds) : std::nullopt;
        m_sinceQuestion = {};
    }

    void settleQuestion() {
        m_answerDelay.reset();
        m_isSaveFailing = false;
        m_log.add(RunContinued());
        if (m_isPaused)
            m_log.add(RunPaused());
    }

    // The trainer would go on in a new folder, of which no client knows.
    [[noreturn]] void abandon() {
        m_log.add(RunFailed{failure(concat("The run's folder ", m_run.root, " has been deleted."),
                                    "Resume the run, which sends its newest checkpoint from here.")});
        std::_Exit(0);
    }

    void apply(const RunStarted& start) {
        if (const Recipe recipe = storedRecipe(m_run.root);
            std::ranges::none_of(recipe.groups, [](const Group& group) { return group.method == methods::full(); })) {
            try {
                writeSkeleton(m_run.baseFolder(), openPipeline(recipe.model));
            } catch (const Error& error) {
                m_log.add(notices::Relayed{"Exports will need the base model. " + error.problem(), true});
            }
        }
        m_log.add(JobStarted{start.summary});
    }

    void apply(const StageReached& stage) {
        if (std::exchange(m_activity, stage.activity) == stage.activity && m_sinceStage.seconds() < stageSeconds)
            return;
        m_sinceStage = {};
        m_log.add(stage);
    }

    void apply(const ResumeChangesFound& changes) {
        m_log.add(changes);
        ask(confirmationSeconds);
        if (!m_asks)
            settleQuestion();
    }

    void apply(const SaveFailed& failed) {
        if (!std::exchange(m_isSaveFailing, true))
            m_log.add(failed);
        ask(saveRetrySeconds);
    }

    void apply(const CheckpointSaved& saved) {
        if (m_isSaveFailing)
            settleQuestion();
        m_log.add(StepSaved{saved.step});
    }

    void apply(const NoticeGiven& given) {
        m_log.add(notices::Relayed{describe(given.notice), isWarning(given.notice)});
    }
    void apply(const StepFinished&) { m_hasStepped = true; }
    void apply(const SampleReady&) { m_log.add(SamplesChanged()); }
    void apply(const PromptAdded&) { m_log.add(SamplesChanged()); }
    void apply(const RunMoved&) { abandon(); }

    template <class Kind>
    void apply(const Kind& event) {
        if constexpr (std::is_same_v<Kind, RunPaused> || std::is_same_v<Kind, RunContinued>)
            m_isPaused = std::is_same_v<Kind, RunPaused>;
        m_hasEnded = std::is_same_v<Kind, RunEnded> || std::is_same_v<Kind, RunFailed>;
        if constexpr (notices::isAlternative<Kind, JobEvent>)
            m_log.add(event);
    }

    JobFolder m_folder;
    HostFolder m_host{m_folder.root.parent_path().parent_path()};
    RunLock m_lock{m_folder.control()}; // In the phase Preparing while it waits in the queue.
    EventLog m_log{m_folder};
    std::list<File> m_slots;
    RunFolder m_run;
    bool m_asks = false;
    bool m_hasStepped = false; // Until then, a run that ends removes its own files.
    bool m_hasEnded = false;
    bool m_isPaused = false;
    bool m_isSaveFailing = false;
    std::optional<double> m_answerDelay;
    Stopwatch m_sinceQuestion;
    std::string m_activity;
    Stopwatch m_sinceStage;
};

} // namespace

void runJob(const fs::path& jobFolder) {
    deferSignals();
    Job({jobFolder}).run();
}

} // namespace burnish
