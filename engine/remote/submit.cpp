#include "remote/submit.h"

#include "compute/device.h"
#include "core/hash.h"
#include "core/stopwatch.h"
#include "core/text.h"
#include "data/sources/image_discovery.h"
#include "hub/hub_environment.h"
#include "remote/inputs.h"
#include "remote/install.h"
#include "remote/mirror_link.h"
#include "remote/other_jobs.h"
#include "train/run_dataset.h"
#include <thread>

namespace burnish {
namespace {

constexpr int maxSendAttempts = 20; // About three minutes without a link.

// What a resume or a fork reads of the run that holds its checkpoint.
std::vector<fs::path> recordFilesOf(const RunFolder& run) {
    std::vector<fs::path> files{run.recipe(), run.record(), run.data(), run.metrics(), run.nameFile()};
    std::erase_if(files, std::not_fn(isFile));
    return files;
}

void addParent(const Checkpoint& checkpoint, std::set<fs::path>& files) {
    std::ranges::copy(entriesOf(checkpoint.folder), std::inserter(files, files.end()));
    if (const std::optional<RunFolder> run = RunFolder::containing(checkpoint.folder))
        std::ranges::copy(recordFilesOf(*run), std::inserter(files, files.end()));
}

void sendMirror(const Connection& connection, const RunFolder& mirror, const RunFolder& there,
                const std::optional<Checkpoint>& checkpoint, Channel& channel) {
    std::vector<fs::path> files = recordFilesOf(mirror);
    for (const fs::path& folder :
         {mirror.samplesFolder(), mirror.targetsFolder(), checkpoint ? checkpoint->folder : fs::path()})
        if (isFolder(folder) && isInside(folder, mirror.root))
            files.push_back(folder);
    for (fs::path& file : files)
        file = file.lexically_relative(mirror.root);
    const auto report = [&](int percent) {
        channel.post(StageReached{concat("Sending the run to ", connection.machine().name(), ": ", percent, " %")});
    };
    // An edit to run.yaml may keep its size and its second.
    connection.ssh().copy({Transfer::Direction::Send, mirror.root, there.root, files, {"--modify-window=-1"}, report},
                          [&] { channel.throwIfStopping(); });
}

// A run that goes back to its machine keeps the devices that it had, but any single GPU will do.
void chooseSlots(JobRequest& job, const HostDevices& devices, const std::string& earlier) {
    const bool hadOneGpu = earlier.starts_with("cuda") && earlier.find(',') == std::string::npos;
    const std::string& asked = job.devices.empty() && !job.isQueued && !hadOneGpu ? earlier : job.devices;
    for (const at::Device device : asked.empty() ? std::vector<at::Device>() : parseDevices(asked))
        if (device.is_cuda())
            job.slots.push_back(device.str());
    for (size_t index = 0; asked.empty() && index < devices.gpus.size(); ++index)
        job.slots.push_back(concat("cuda:", index));
    job.picksSlot = asked.empty();
    if (job.slots.empty())
        job.slots = {"cpu"};
}

HostDevices requireReady(Connection& connection, const TrainRequest& request) {
    const Machine& machine = connection.machine();
    if (const std::optional<Error> problem = connection.programProblem())
        throw Error(*problem);
    HostDevices devices = connection.call(ListDevices());
    if (devices.cudaBytes > 0 && !request.devices.starts_with("cpu"))
        throw failure(concat("The GPU of ", machine.name(), " needs NVIDIA's CUDA libraries."),
                      concat("Burnish can download them there (", formatBytes(devices.cudaBytes),
                             "; --install on the command line)."))
            .about({machineKey, installKey});
    return devices;
}

// Each attempt goes on from what has arrived.
void withReconnection(std::unique_ptr<Connection>& connection, Prompts prompts, Channel& channel,
                      const std::function<void()>& send) {
    const Machine machine = connection->machine();
    const CancelCheck poll = [&channel] { channel.throwIfStopping(); };
    for (int attempt = 1;; ++attempt) {
        try {
            if (!connection)
                connection = std::make_unique<Connection>(machine, prompts, poll);
            send();
            return;
        } catch (const Unreachable&) {
            connection.reset();
            if (attempt == maxSendAttempts)
                throw;
        }
        channel.post(StageReached{"Reconnecting to " + machine.name()});
        for (const Stopwatch waited; waited.seconds() < attempt; poll())
            std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
}

// The host cannot look for references that have moved with their images.
std::vector<RecipeDraft::Layer> draftToSend(const TrainRequest& request, const std::vector<DataSource>& data) {
    RecipeDraft draft = request.draft;
    for (size_t index = 0; index < data.size() && !request.from.empty(); ++index)
        if (const std::vector<fs::path>& folders = data[index].references; !folders.empty())
            draft.addList(concat("data.", index, ".references"), {folders.begin(), folders.end()}, "The references");
    return draft.portableLayers();
}

MirrorLink newLink(const OpenedRun& run, const Machine& machine, const std::vector<DataSource>& data) {
    const RunFolder mirror = run.folder->place();
    const Manifest* resumed = run.source.resumed();
    MirrorLink link{machine, randomId(), mirror.root.filename(), run.isNew, resumed != nullptr ? resumed->step : 0};
    if (const std::optional<MirrorLink> earlier = readLink(mirror); earlier && earlier->machine.isSame(machine)) {
        link.id = earlier->id;
        link.runName = earlier->runName;
        link.fetchesAll = earlier->fetchesAll;
        link.fetched = earlier->fetched;
        link.fetched.erase(link.fetched.upper_bound(link.startStep), link.fetched.end());
    }
    for (size_t index = 0; index < data.size(); ++index)
        if (awaitsRegularisationImages(data[index]))
            link.generated[index] = data[index].path;
    return link;
}

} // namespace

std::unique_ptr<Connection> connectTo(const Machine& machine, Prompts prompts, bool installs, Channel& channel) {
    const CancelCheck poll = [&channel] { channel.throwIfStopping(); };
    channel.post(StageReached{"Connecting to " + machine.name()});
    if (std::string shown; installs)
        installOn(machine, prompts, [&](const std::string& stage, int percent) {
            poll();
            if (const std::string text = concat(stage, ": ", percent, " %");
                !stage.empty() && std::exchange(shown, text) != text)
                channel.post(StageReached{text});
        });
    return std::make_unique<Connection>(machine, prompts, poll);
}

RunFolder submitJob(const TrainRequest& request, const Machine& machine, const RemoteOptions& options,
                    std::unique_ptr<Connection>& connection, Channel& channel) {
    if (!request.devices.empty())
        parseDevices(request.devices); // A mistake shows before anything is sent.
    const OpenedRun run = openRun(request, channel);
    const RunSource& source = run.source;
    const RunFolder mirror = run.folder->place();
    requireUtf8Path(mirror.root.filename());
    const std::vector<DataSource> data = source.draft.data();
    RunInputs inputs = inputsOf(source.draft, [&] { channel.throwIfStopping(); });
    Dataset dataset = scanForRun(data, source, channel);
    const bool goesBack = readLink(mirror).value_or(MirrorLink()).machine.isSame(machine);
    MirrorLink link = newLink(run, machine, data);
    link.inputs = inputs.paths;
    link.fetchesAll |= options.fetchesAll;

    if (!connection)
        connection = connectTo(machine, options.prompts, options.installs, channel);
    connection->setPoll([&channel] { channel.throwIfStopping(); });
    const HostDevices devices = requireReady(*connection, request);
    const RunFolder there = connection->folder().job(link.id).run(link.runName);
    if (source.checkpoint && !isInside(source.checkpoint->folder, mirror.root))
        addParent(*source.checkpoint, inputs.files);
    withReconnection(connection, options.prompts, channel, [&] {
        connection->call(PrepareJob{link.id, link.runName, clientId(), link.startStep});
        sendImages(*connection, dataset, channel);
        sendFiles(*connection, inputs.files, channel);
        if (!run.isNew)
            sendMirror(*connection, mirror, there, source.checkpoint, channel);
    });
    pointAtSentImages(dataset, connection->folder());

    JobRequest job{.draft = draftToSend(request, data),
                   .images = std::move(dataset.images),
                   .findings = std::move(dataset.findings),
                   .runName = link.runName,
                   .devices = request.devices,
                   .stopAt = request.stopAt,
                   .isNamedByFolder = request.isNamedByFolder,
                   .weightsOnly = request.weightsOnly,
                   .interactive = request.interactive && !options.isQueued,
                   .isQueued = options.isQueued};
    if (!run.isNew)
        job.from = there.root;
    else if (source.checkpoint)
        job.from = connection->folder().filesOf(clientId()) / source.checkpoint->folder.relative_path();
    chooseSlots(job, devices,
                goesBack && source.resumed() != nullptr ? source.resumed()->numerics.requestedDevices : "");

    // The link comes first, so that no job runs of which nothing here knows.
    channel.throwIfStopping();
    connection->setPoll([&channel] { channel.throwIfDetached(); });
    writeLink(mirror, link);
    try {
        connection->call(
            StartJob{link.id, {clientId(), mirror.root}, std::move(job), machine.sendsToken ? hubToken() : ""});
        stopStaleJobs(*connection);
    } catch (const Unreachable&) {
        connection.reset(); // The mirror finds out whether it has started.
    }
    return mirror;
}

} // namespace burnish
