#include "remote/remote_run.h"

#include "core/text.h"
#include "remote/mirror.h"
#include "remote/submit.h"
#include "runs/run_summaries.h"
#include "session/run_follower.h"
#include "session/setup_queries.h"
#include "train/exception_to_error.h"

namespace burnish {
namespace {

// A session of this process may just be letting go of the mirror.
bool awaitLock(const RunFolder& mirror, Channel& channel) {
    for (const Stopwatch waited; holderOf(mirror); std::this_thread::sleep_for(std::chrono::milliseconds(20))) {
        channel.throwIfDetached();
        if (waited.seconds() > 1.5)
            return false;
    }
    return true;
}

Event mirrorToEnd(const RunFolder& run, std::unique_ptr<Connection> connection, Prompts prompts, Mirror::Mode mode,
                  Channel& channel) {
    Mirror mirror(run, std::move(connection), prompts, mode, channel);
    Event last = mirror.follow();
    channel.notify(mirror.homeNotice().value());
    return last;
}

// Empty if follow() has posted the last event.
std::optional<Event> watchMirror(const RunFolder& run, Prompts prompts, Channel& channel) {
    while (const std::optional<MirrorLink> link = pendingLink(run)) {
        channel.post(RunDetached{run.root, link->machine.name()});
        if (awaitLock(run, channel))
            return mirrorToEnd(run, nullptr, prompts, Mirror::Mode::Watch, channel);
        followWhileHeld(run, channel);
    }
    follow(run, channel);
    return std::nullopt;
}

template <class Work>
void postLastEvent(Channel& channel, const Work& work) {
    try {
        if (std::optional<Event> last = work())
            channel.post(*std::move(last));
    } catch (const StopRequested&) {
        channel.post(RunEnded());
    } catch (...) {
        channel.post(RunFailed{currentError()});
    }
}

bool resumesInPlace(const TrainRequest& request, const RunFolder& run) {
    const auto checkpoints = run.checkpoints();
    const fs::path from = resolvePath(request.from);
    return !request.weightsOnly && (request.folder.empty() || resolvePath(request.folder) == run.root) &&
           (from == run.root || (!checkpoints.empty() && from == checkpoints.rbegin()->second));
}

// The step that it has finished at, unless run.yaml has been edited since.
std::optional<int64_t> finishedStep(const RunFolder& run) {
    const RunSummary summary = summariseRun(run);
    if (summary.status != RunStatus::Finished ||
        !changesBetween(storedRecipe(summary.newestIntact()->folder), storedRecipe(run.root)).empty())
        return std::nullopt;
    return summary.record.totalSteps;
}

class Dispatcher {
public:
    Dispatcher(const TrainRequest& request, const RemoteOptions& options, Channel& channel)
        : m_request(request), m_options(options), m_channel(channel), m_machine(options.machine) {}

    // Empty if the last event has been posted.
    std::optional<Event> run() {
        const fs::path from = m_request.from.empty() ? fs::path() : resolvePath(m_request.from);
        const RunFolder run = RunFolder::containing(from).value_or(RunFolder{from});
        const std::optional<MirrorLink> link = from.empty() ? std::nullopt : readLink(run);
        if (!link)
            return start();
        if (!m_machine && m_request.devices.empty() && !m_request.launch)
            m_machine = Machine{link->machine.address, link->machine.folder}; // The token needs consent each time.
        try {
            return resumesInPlace(m_request, run) ? resume(run, *link) : start();
        } catch (const Unreachable& cause) {
            throw failure(cause.problem(), cause.remedy() +
                                               " If it is gone, resume on this machine's devices or on "
                                               "another machine (--devices or --host on the command line).")
                .about({machineKey});
        }
    }

private:
    bool goesTo(const Machine& machine) const { return m_machine && m_machine->isSame(machine); }
    bool hasChanges() const { return !m_request.draft.isEmpty() || m_request.stopAt > 0 || !m_request.devices.empty(); }

    std::optional<Event> start() {
        if (!m_machine) {
            train(m_request, m_channel);
            return std::nullopt;
        }
        m_machine->sendsToken |= m_options.sendsToken;
        const RunFolder mirror = submitJob(m_request, *m_machine, m_options, m_connection, m_channel);
        return watch(mirror);
    }

    Event watch(const RunFolder& mirror) {
        RunDetached detached{mirror.root, m_machine->name()};
        if (m_options.isQueued)
            return detached;
        m_channel.post(detached);
        return mirrorToEnd(mirror, std::move(m_connection), m_options.prompts, Mirror::Mode::Watch, m_channel);
    }

    std::optional<Event> resume(const RunFolder& run, MirrorLink link) {
        if (!awaitLock(run, m_channel) && !link.isSynced && goesTo(link.machine) && !hasChanges())
            return watchMirror(run, m_options.prompts, m_channel); // A window has it open.
        std::optional<notices::EverythingHome> home;
        if (!link.isSynced && connectToJob(run, link)) {
            if (goesTo(link.machine) && m_connection->call(PollJob{link.id, link.runName, UINT64_MAX}).isAlive)
                return attach(run, link);
            Mirror mirror(run, std::move(m_connection), m_options.prompts, Mirror::Mode::BeforeResume, m_channel);
            Event last = mirror.follow();
            if (!run.exists()) // It never began.
                return last;
            if (goesTo(link.machine))
                m_connection = mirror.takeConnection();
            home = mirror.homeNotice();
        }
        const std::optional<int64_t> step = m_machine && m_request.draft.isEmpty() ? finishedStep(run) : std::nullopt;
        if (home && (step || !goesTo(link.machine)))
            m_channel.notify(*home);
        return step ? RunEnded{*step, Ending::Finished} : start();
    }

    Event attach(const RunFolder& run, MirrorLink link) {
        if (hasChanges())
            throw badInput(concat(run.root, " is still training on ", link.machine.name(), "."),
                           "Resume it without changes to follow it, and stop it. Then resume it with them.");
        link.fetchesAll |= m_options.fetchesAll;
        link.isStopping = false;
        writeLink(run, link);
        return watch(run);
    }

    // False if the run goes elsewhere and its old machine cannot be asked. A rental's address passes to others, so a
    // refusal counts as that too.
    bool connectToJob(const RunFolder& run, MirrorLink& link) {
        try {
            m_connection =
                connectTo(link.machine, m_options.prompts, m_options.installs && goesTo(link.machine), m_channel);
            if (!m_connection->hasAgent())
                throw Error(m_connection->programProblem().value());
            return true;
        } catch (const Error& cause) {
            m_connection.reset();
            if (goesTo(link.machine) || !cause.isAbout(machineKey))
                throw;
            if (findOnNextMachine(run, link))
                return true;
            if (run.checkpoints().empty() && !m_options.isQueued)
                throw failure(concat(cause.problem(), " No checkpoint of ", run.root, " has come home."),
                              concat("Resume it once that machine answers. If it is gone, start a new run."))
                    .about({machineKey});
            m_channel.notify(notices::LeftOnMachine{cause});
            return false;
        }
    }

    // A rental that is restarted often has a new address and its old disk.
    bool findOnNextMachine(const RunFolder& run, MirrorLink& link) {
        if (!m_machine)
            return false;
        m_connection = connectTo(*m_machine, m_options.prompts, m_options.installs, m_channel);
        if (!m_connection->call(PollJob{link.id, link.runName, UINT64_MAX}).exists)
            return false;
        link.machine = *m_machine;
        writeLink(run, link);
        return true;
    }

    const TrainRequest& m_request;
    const RemoteOptions& m_options;
    Channel& m_channel;
    std::optional<Machine> m_machine;
    std::unique_ptr<Connection> m_connection;
};

} // namespace

void trainAnywhere(const TrainRequest& request, const RemoteOptions& options, Channel& channel) {
    postLastEvent(channel, [&] { return Dispatcher(request, options, channel).run(); });
}

void followAnywhere(const RunFolder& run, Prompts prompts, Channel& channel) {
    postLastEvent(channel, [&] { return watchMirror(run, prompts, channel); });
}

// It connects before it locks, so that a machine that has vanished does not hold up a resume.
void collectInBackground(const RunFolder& mirror, Channel& channel) {
    postLastEvent(channel, [&]() -> std::optional<Event> {
        const Machine machine = readLink(mirror).value_or(MirrorLink()).machine;
        RunDetached stillRemote{mirror.root, machine.name()};
        if (!pendingLink(mirror) || holderOf(mirror))
            return stillRemote;
        try {
            auto connection = std::make_unique<Connection>(machine, Prompts::Never, [&] { channel.throwIfDetached(); });
            if (!pendingLink(mirror) || holderOf(mirror))
                return stillRemote;
            channel.notify(notices::Reconnected{machine.name()});
            return mirrorToEnd(mirror, std::move(connection), Prompts::Never, Mirror::Mode::Background, channel);
        } catch (const Unreachable& cause) {
            channel.notify(notices::ConnectionLost{cause});
            return stillRemote;
        }
    });
}

void withdrawWaiting(const std::vector<fs::path>& mirrors, const CancelCheck& poll) {
    std::vector<MirrorLink> links;
    for (const fs::path& folder : mirrors)
        if (std::optional<MirrorLink> link = readLink({folder}))
            links.push_back(*std::move(link));
    while (!links.empty()) {
        const Machine machine = links.front().machine;
        WithdrawJobs call;
        std::erase_if(links, [&](const MirrorLink& link) {
            if (link.machine.isSame(machine))
                call.ids.push_back(link.id);
            return link.machine.isSame(machine);
        });
        Connection(machine, Prompts::InDialog, poll).call(call);
    }
}

} // namespace burnish
