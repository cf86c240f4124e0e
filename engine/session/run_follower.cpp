#include "session/run_follower.h"

#include "core/folder_descriptor.h"
#include "runs/format_version.h"
#include "runs/run_summaries.h"
#include "session/run_tail.h"
#include "train/exception_to_error.h"

#include <utility>

namespace burnish {
namespace {

class RunFollower {
public:
    RunFollower(RunFolder run, Channel& channel) : m_run(std::move(run)), m_channel(&channel) {}

    void followWhileHeld() {
        std::vector<Command> commands; // Queued while the trainer is preparing.
        while (const auto holder = findHolder()) {
            if (holder->phase == Holder::Phase::Preparing || holder->id != m_holder.id) {
                m_channel->post(StageReached{"Getting ready"});
                m_tail.reset(); // A resume truncates the metrics log.
            }
            if (holder->phase != Holder::Phase::Preparing) {
                const bool isNew = !m_tail;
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
    }

    RunEnded follow() {
        followWhileHeld();
        catchUp();
        const int64_t step = m_tail->step();
        if (m_savedStep == step && summariseRun(m_run).status == RunStatus::Finished)
            return {step, Ending::Finished};
        return {step, wasInterrupted(m_run) ? Ending::Interrupted : Ending::Stopped};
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
        m_tail.reset();
        m_channel->post(RunMoved{m_run.root});
        return holderOf(m_run);
    }

    void catchUp() {
        if (!m_tail) {
            m_savedStep = lastKey(m_run.checkpoints());
            m_tail.emplace(m_run, *m_channel);
        }
        m_tail->postSteps();
        m_tail->postSamples();
        if (const int64_t newest = lastKey(m_run.checkpoints()); std::exchange(m_savedStep, newest) < newest)
            m_channel->post(CheckpointSaved{newest, m_run.checkpoint(newest), bytesInFolder(m_run.checkpoint(newest))});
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
            m_channel->post(
                SaveFailed{m_tail->step(), failure(holder.saveError, "The trainer keeps trying by itself.")});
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
    std::unique_ptr<FolderDescriptor> m_pinned = std::make_unique<FolderDescriptor>(m_run.root); // It may be renamed.
    Channel* m_channel;
    RunFolder m_next; // The folder that the trainer has been told to move to.
    Holder m_holder;
    bool m_awaitsAnswer = false;
    std::optional<RunTail> m_tail; // It reads through `m_run`, and so follows a renamed folder.
    int64_t m_savedStep = 0;
};

} // namespace

void followWhileHeld(const RunFolder& run, Channel& channel) {
    RunFollower(run, channel).followWhileHeld();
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
