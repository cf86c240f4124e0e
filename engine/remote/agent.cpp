#include "remote/agent.h"

#include "compute/gpus.h"
#include "core/client_files.h"
#include "core/cuda_libraries.h"
#include "core/installation.h"
#include "core/os_resources.h"
#include "core/text.h"
#include "hub/cuda_download.h"
#include "hub/hub_environment.h"
#include "remote/host_folder.h"
#include "remote/wire.h"
#include "runs/checkpoint_lookup.h"
#include "runs/locked_run.h"
#include "runs/run_summaries.h"
#include "train/exception_to_error.h"

#include <QFile>
#include <QProcess>
#include <cstdio>
#include <thread>

namespace burnish {
namespace {

constexpr uint64_t reserveBytes = 1UL << 18U;
constexpr std::chrono::milliseconds commandInterval(100); // A job's lock holds one request or answer at a time.

void sendBytes(const std::string& bytes) {
    std::fwrite(bytes.data(), 1, bytes.size(), stdout);
    std::fflush(stdout);
}

std::optional<Call> receiveCall() {
    std::string bytes;
    for (int byte = 0; (byte = std::getchar()) != EOF;) {
        std::string_view rest = bytes += static_cast<char>(byte);
        if (const std::optional<nlohmann::json> frame = takeFrame(rest))
            return frame->get<Call>();
    }
    return std::nullopt;
}

// Empty if the file is missing.
std::string bytesAfter(const fs::path& path, uint64_t offset) {
    if (stampOf(path).bytes <= offset)
        return {};
    const File file(path, File::Mode::Read);
    std::string bytes(std::max(file.size(), offset) - offset, '\0');
    file.read(offset, bytes);
    return bytes;
}

class Agent {
public:
    explicit Agent(HostFolder host) : m_host(std::move(host)) {}

    static HostDevices answer(const ListDevices&) {
        const CudaRuntime& cuda = cudaRuntime();
        HostDevices devices{.reason = cuda.problem,
                            .cudaBytes = cuda.needsLibraries ? pinnedCudaLibraries().downloadBytes() : 0};
        for (const Gpu& gpu : cuda.gpus)
            devices.gpus.push_back({gpu.name, gpu.bytes});
        return devices;
    }

    static Done answer(const FetchCuda&) {
        fetchCudaLibraries(pinnedCudaLibraries(), [](uint64_t done, uint64_t total) {
            sendBytes(frameOf({{"done", done}, {"total", total}}));
        });
        return {};
    }

    std::vector<std::string> answer(const FindMissingImages& call) const {
        createFolder(m_host.images());
        std::vector<std::string> missing = call.hashes;
        std::erase_if(missing, [&](const std::string& hash) { return isFile(m_host.images() / hash); });
        return missing;
    }

    Done answer(const PrepareJob& call) const {
        const JobFolder job = m_host.job(call.id);
        createFolder(job.run(call.runName).root);
        createFolder(m_host.filesOf(call.client));
        const RunLock lock(job.control());
        rewindRun(job.run(call.runName), call.step);
        for (const fs::path& stale : {job.events(), job.log(), job.generated()})
            removeQuietly(stale);
        writeDurably(job.reserve(), std::string(reserveBytes, '.'));
        return {};
    }

    // Returns once the job holds its lock, so that jobs queue in the order of their starts.
    Done answer(const StartJob& call) const {
        const JobFolder job = m_host.job(call.id);
        writeDurably(job.request(), frameOf(call.request));
        writeDurably(job.owner(), frameOf(call.owner));
        QProcessEnvironment variables = QProcessEnvironment::systemEnvironment();
        variables.insert(clientFilesVariable, QFile::decodeName(m_host.filesOf(call.owner.client).c_str()));
        if (!call.token.empty())
            variables.insert(hubTokenKey, QString::fromStdString(call.token));
        QProcess process;
        process.setProgram(QFile::decodeName(programFile().c_str()));
        process.setArguments({"job", QFile::decodeName(job.root.c_str())});
        process.setProcessEnvironment(variables);
        process.setStandardInputFile(QProcess::nullDevice());
        process.setStandardOutputFile(QProcess::nullDevice());
        process.setStandardErrorFile(QFile::decodeName(job.log().c_str()));
        qint64 started = 0;
        if (!process.startDetached(&started))
            throw failure(concat("Cannot start ", programFile(), "."), "Install Burnish there again.");
        while (isAlive(started) && !holderOf(job.control()) && !isFile(job.events()))
            std::this_thread::sleep_for(std::chrono::milliseconds(10));
        return {};
    }

    // Whether it lives is read first and its files last, so that they are as new as what the events announce.
    JobStatus answer(const PollJob& call) {
        const JobFolder job = m_host.job(call.id);
        const RunFolder run = job.run(call.runName);
        m_readLock = call.fetchedStep ? lockForReading(run.checkpoint(*call.fetchedStep)) : nullptr;
        for (const Command& command : call.commands)
            if (const std::optional<Holder> holder = holderOf(job.control())) {
                sendCommand(job.control(), *holder, command);
                std::this_thread::sleep_for(commandInterval);
            }
        JobStatus status{.exists = isFile(job.request()), .isAlive = holderOf(job.control()).has_value()};
        const std::string logged = bytesAfter(job.events(), call.eventBytes);
        std::string_view rest = logged;
        while (const std::optional<nlohmann::json> frame = takeFrame(rest))
            status.events.push_back(frame->get<JobEvent>());
        status.eventBytes = call.eventBytes + logged.size() - rest.size();
        if (call.metricsBytes)
            status.metrics = bytesAfter(run.metrics(), *call.metricsBytes);
        if (!status.events.empty() || call.eventBytes == 0 || !status.isAlive)
            addRun(status, run);
        if (!status.isAlive)
            status.lastLogLine = split(trimmed(bytesAfter(job.log(), 0)), '\n').back();
        return status;
    }

    Done answer(const WithdrawJobs& call) const {
        for (const std::string& id : call.ids)
            if (const auto holder = holderOf(m_host.job(id).control());
                holder && holder->phase == Holder::Phase::Preparing)
                sendCommand(m_host.job(id).control(), *holder, Request::Stop);
        return {};
    }

    Done answer(const ReleaseJob& call) const {
        removeQuietly(m_host.job(call.id).reserve());
        removeQuietly(m_host.job(call.id).owner());
        return {};
    }

    std::vector<UnsyncedJob> answer(const ListUnsyncedJobs&) const {
        std::vector<UnsyncedJob> jobs;
        for (const fs::path& folder : entriesOf(m_host.jobs())) {
            try {
                jobs.push_back({folder.filename(), readFrameFile(JobFolder{folder}.owner()).get<JobOwner>(),
                                holderOf({folder}).has_value()});
            } catch (const Error&) {
                continue; // It has been released, perhaps just now.
            }
        }
        return jobs;
    }

private:
    static void addRun(JobStatus& status, const RunFolder& run) {
        status.recipe = bytesAfter(run.recipe(), 0);
        status.record = bytesAfter(run.record(), 0);
        status.hasRun = !status.recipe.empty() && !status.record.empty();
        for (const CheckpointSummary& each : summariseRun(run).checkpoints)
            if (each.isWhole())
                status.checkpoints.push_back({each.step, each.notes.pinned, each.adaptersOnly});
    }

    HostFolder m_host;
    std::shared_ptr<File> m_readLock;
};

} // namespace

void serveClient(const fs::path& hostFolder) {
    Agent agent({hostFolder});
    sendBytes(concat("\n", agentMark, "\n", frameOf(Hello{protocolVersion, version(), buildName()})));
    while (const std::optional<Call> call = receiveCall()) {
        nlohmann::json frame;
        try {
            frame["reply"] = std::visit([&](const auto& kind) { return nlohmann::json(agent.answer(kind)); }, *call);
        } catch (...) {
            frame = {{"error", currentError()}};
        }
        sendBytes(frameOf(frame));
    }
}

} // namespace burnish
