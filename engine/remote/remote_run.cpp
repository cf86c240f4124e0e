#include "remote/remote_run.h"

#include "core/text.h"
#include "remote/hand_over.h"
#include "remote/mirror.h"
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

    // Empty if train() has posted the last event.
    std::optional<Event> run() {
        if (!m_request.from.empty())
            if (std::optional<Event> last = prepareResume())
                return last;
        if (!m_machine) {
            m_connection.reset();
            train(m_request, m_channel);
            return std::nullopt;
        }
        m_machine->sendsToken |= m_options.sendsToken;
        return watch(handOver(m_request, *m_machine, m_options, m_connection, m_channel));
    }

private:
    Event watch(const RunFolder& mirror) {
        const RunDetached detached{mirror.root, m_machine->name()};
        if (m_options.isQueued)
            return detached;
        m_channel.post(detached);
        return mirrorToEnd(mirror, std::move(m_connection), m_options.prompts, Mirror::Mode::Watch, m_channel);
    }

    // Returns the last event, if there is no run to start.
    std::optional<Event> prepareResume() {
        const fs::path from = resolvePath(m_request.from);
        const RunFolder run = RunFolder::containing(from).value_or(RunFolder{from});
        const std::optional<MirrorLink> link = readLink(run);
        if (!link)
            return std::nullopt;
        if (!m_machine && m_request.devices.empty() && !m_request.launch)
            m_machine = link->machine;
        if (!resumesInPlace(m_request, run))
            return std::nullopt;
        awaitLock(run, m_channel);
        if (!link->isHome && m_machine && m_machine->isSame(link->machine)) {
            if (std::optional<Event> last = attachOrCollect(run, *link))
                return last;
        } else if (!link->isHome) {
            recall(run);
        }
        const std::optional<int64_t> step = m_machine && m_request.draft.isEmpty() ? finishedStep(run) : std::nullopt;
        return step ? std::optional(RunEnded{*step, Ending::Finished}) : std::nullopt;
    }

    std::optional<Event> attachOrCollect(const RunFolder& run, MirrorLink link) {
        m_channel.post(StageReached{"Connecting to " + link.machine.name()});
        try {
            m_connection =
                std::make_unique<Connection>(link.machine, m_options.prompts, [this] { m_channel.throwIfStopping(); });
        } catch (const Unreachable& cause) {
            throw failure(cause.problem(), cause.remedy() +
                                               " If it is gone, resume on this machine's devices or on "
                                               "another machine (--devices or --host on the command line).")
                .about({machineKey});
        }
        if (m_connection->programProblem() && m_options.installs) { // A new machine may have the old one's address.
            m_connection.reset();
            recall(run);
            return std::nullopt;
        }
        const bool isAlive = m_connection->call(PollJob{link.id, link.runName, UINT64_MAX}).isAlive;
        if (isAlive && (!m_request.draft.isEmpty() || m_request.stopAt > 0 || !m_request.devices.empty()))
            throw badInput(concat(run.root, " is still training on ", link.machine.name(), "."),
                           "Resume it without changes to follow it, and stop it. Then resume it with them.");
        if (m_options.fetchesAll && !holderOf(run)) {
            link.fetchesAll = true;
            writeLink(run, link);
        }
        if (isAlive)
            return watch(run);
        Mirror mirror(run, std::move(m_connection), m_options.prompts, Mirror::Mode::Collect, m_channel);
        Event last = mirror.follow();
        m_connection = mirror.takeConnection();
        if (!run.exists()) // It never began.
            return last;
        if (finishedStep(run) && m_request.draft.isEmpty())
            m_channel.notify(mirror.homeNotice().value());
        return std::nullopt;
    }

    // Stops it on its old machine and fetches the rest, if that machine is still there.
    void recall(const RunFolder& run) {
        try {
            Mirror mirror(run, nullptr, m_options.prompts, Mirror::Mode::Recall, m_channel);
            mirror.follow();
            m_channel.notify(mirror.homeNotice().value());
        } catch (const Error& error) {
            if (!error.isAbout(machineKey))
                throw;
            m_channel.notify(notices::LeftOnMachine{error});
        }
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
    postLastEvent(channel, [&]() -> std::optional<Event> {
        while (isAway(run)) {
            channel.post(RunDetached{run.root, readLink(run).value().machine.name()});
            if (awaitLock(run, channel))
                return mirrorToEnd(run, nullptr, prompts, Mirror::Mode::Watch, channel);
            followWhileHeld(run, channel);
        }
        follow(run, channel);
        return std::nullopt;
    });
}

// It connects before it locks, so that a machine that has vanished does not hold up a resume.
void collectInBackground(const RunFolder& mirror, Channel& channel) {
    postLastEvent(channel, [&]() -> std::optional<Event> {
        const Machine machine = readLink(mirror).value_or(MirrorLink()).machine;
        const RunDetached stillAway{mirror.root, machine.name()};
        if (!isAway(mirror) || holderOf(mirror))
            return stillAway;
        try {
            auto connection = std::make_unique<Connection>(machine, Prompts::Never, [&] { channel.throwIfDetached(); });
            if (!isAway(mirror) || holderOf(mirror))
                return stillAway;
            channel.notify(notices::Reconnected{machine.name()});
            return mirrorToEnd(mirror, std::move(connection), Prompts::Never, Mirror::Mode::Collect, channel);
        } catch (const Unreachable& cause) {
            channel.notify(notices::ConnectionLost{cause});
            return stillAway;
        }
    });
}

void withdrawWaiting(const std::vector<fs::path>& mirrors, const CancelPoll& poll) {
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
