#include "app/commands.h"
#include "app/terminal.h"
#include "core/hub_cache.h"
#include "core/signals.h"
#include "core/text.h"
#include "recipe/importers/config_import.h"
#include "session/session.h"

#include <csignal>
#include <utility>

namespace burnish {
namespace {

// The first signal saves and stops the run. A signal while a save is failing allows one last retry.
class SignalRelay {
public:
    int exitCode(const RunEnded& ended) const {
        if (m_stopping)
            return exitSignalBase + deferredSignal();
        return ended.byAnotherWorker ? exitSignalBase + SIGTERM : 0;
    }

    // A closed terminal leaves a run on another machine as it is.
    bool leaves() const { return m_isDetached && deferredSignal() == SIGHUP && !m_stopping; }

    void poll(Session& session, Terminal& terminal) {
        if (deferredSignal() != 0 && !leaves() && !std::exchange(m_stopping, true)) {
            session.send(Request::Stop);
            terminal.print("Stopping, and saving what has been trained. Ctrl-C again ends at once, without saving.");
        }
        if (const int count = deliberateSignalCount(); std::exchange(m_signalsSeen, count) != count && m_failing) {
            m_lastTry = true;
            session.send(Answer{});
        }
    }

    void onEvent(const Event& event, Session& session) {
        m_isDetached |= std::holds_alternative<RunDetached>(event);
        if (std::holds_alternative<CheckpointSaved>(event) || std::holds_alternative<RunContinued>(event))
            m_failing = m_lastTry = false;
        if (std::holds_alternative<SaveFailed>(event)) {
            m_failing = true;
            if (m_lastTry)
                session.send(Answer{.proceed = false});
        }
    }

private:
    int m_signalsSeen = 0;
    bool m_isDetached = false;
    bool m_stopping = false;
    bool m_failing = false;
    bool m_lastTry = false;
};

RemoteOptions remoteOptionsOf(const TrainArguments& arguments) {
    RemoteOptions options = arguments.remote;
    if (arguments.host)
        options.machine = {SshAddress::parse(*arguments.host), arguments.hostFolder};
    return options;
}

int runInTerminal(TrainRequest request, const RemoteOptions& remote) {
    if (!remote.machine)
        request.launch = launchFromEnvironment();
    if (request.launch && request.launch->rank > 0)
        serveAsWorker(*request.launch, request.devices);
    deferSignals();
    Terminal terminal;
    Session session(std::bind_front(trainAnywhere, std::move(request), remote));
    SignalRelay relay;
    while (!relay.leaves()) {
        relay.poll(session, terminal);
        for (const Event& event : session.takeEvents()) {
            terminal.show(event);
            relay.onEvent(event, session);
            if (const auto* failed = std::get_if<RunFailed>(&event))
                throw failed->error;
            if (const auto* ended = std::get_if<RunEnded>(&event))
                return relay.exitCode(*ended);
        }
        std::this_thread::sleep_for(std::chrono::milliseconds(40));
    }
    return exitSignalBase + SIGHUP;
}

TrainRequest requestFrom(const TrainArguments& arguments, RecipeDraft draft) {
    return {
        .draft = std::move(draft), .folder = arguments.out, .devices = arguments.device, .stopAt = arguments.stopAt};
}

} // namespace

void applyOptions(RecipeDraft& draft, const std::string& model, const std::vector<std::string>& assignments) {
    if (!model.empty())
        draft.addLiteral("model.base", model, "--model");
    for (const std::string& assignment : assignments)
        draft.addAssignment(assignment);
}

void addDataArguments(RecipeDraft& draft, const std::vector<std::string>& paths) {
    for (const std::string& note : addImagesAndDatasets(draft, {paths.begin(), paths.end()}))
        printWarning(note);
}

RecipeDraft draftOf(const TrainArguments& arguments) {
    const bool isPreset = !isFile(arguments.source) && isFile(presetFile(arguments.source));
    if (isFolder(arguments.source) && !isPreset)
        throw badInput(arguments.source + " is a folder, not a recipe.",
                       isRun(arguments.source) ? "To continue that run, use `burnish resume`."
                                               : "Give a folder of images with --data.");
    if (isWeightsFileName(arguments.source))
        throw badInput(arguments.source + " holds weights, not a recipe.", "Give a model with --model.");
    if (const ConfigFormat* format = configFormatOf(arguments.source))
        throw format->misplaced(arguments.source, "a recipe");
    RecipeDraft draft;
    if (!arguments.source.empty())
        draft.addFile(isPreset ? presetFile(arguments.source) : fs::path(arguments.source));
    if (!arguments.data.empty())
        addDataArguments(draft, arguments.data);
    applyOptions(draft, arguments.model, arguments.assignments);
    return draft.forNewRun();
}

int runTrain(const TrainArguments& arguments) {
    if (arguments.out.empty())
        throw badInput("--out is empty.", "Name a new or empty folder for the run.");
    const RemoteOptions remote = remoteOptionsOf(arguments);
    if (!remote.machine && (remote.installs || remote.sendsToken || remote.fetchesAll))
        throw badInput("--install, --send-token and --fetch-checkpoints are for a run on another machine.",
                       "Name that machine with --host.");
    return runInTerminal(requestFrom(arguments, draftOf(arguments)), remote);
}

int runResume(const TrainArguments& arguments) {
    RecipeDraft draft;
    for (size_t index = 0; index < arguments.data.size(); ++index) // Each keeps its trigger and repeats.
        draft.addLiteral(concat("data.", index, ".path"), arguments.data[index], "--data");
    applyOptions(draft, arguments.model, arguments.assignments);
    TrainRequest request = requestFrom(arguments, draft);
    request.from = resolvePath(arguments.source);
    request.weightsOnly = arguments.weightsOnly;
    try {
        return runInTerminal(request, remoteOptionsOf(arguments));
    } catch (const Error& error) {
        if (error.kind() != ErrorKind::Incompatible)
            throw;
        throw badInput(error.problem(),
                       error.remedy() + " For that, add --weights-only and --out NEW to this command.");
    }
}

} // namespace burnish
