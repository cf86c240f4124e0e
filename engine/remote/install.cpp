#include "remote/install.h"

#include "core/text.h"
#include "remote/connection.h"
#include "remote/portable_copy.h"

namespace burnish {
namespace {

// The mark `whole` is removed first and sent last, so that half a copy is never run.
void sendProgram(const Connection& connection, const std::function<void(int)>& onPercent, const CancelCheck& poll) {
    const QTemporaryDir temporary;
    const fs::path staging = QFile::encodeName(temporary.path()).toStdString();
    if (!temporary.isValid())
        throw writeError(fs::temp_directory_path());
    const auto send = [&](std::vector<std::string> options) {
        connection.ssh().copy({.here = staging,
                               .there = connection.folder().program(),
                               .options = std::move(options),
                               .onProgress = onPercent},
                              poll);
    };
    linkPortableCopy(staging);
    send({"--compress", "--executability", "--delete-before"});
    writeDurably(staging / "whole", "");
    send({"--include=/whole", "--exclude=*"});
}

MachineReport reportOf(Connection& connection) {
    if (std::optional<Error> problem = connection.programProblem())
        return {std::move(problem), portableCopyBytes()};
    const HostDevices devices = connection.call(ListDevices());
    return {.cudaBytes = devices.cudaBytes, .gpus = devices.gpus, .noGpuReason = devices.reason};
}

} // namespace

MachineReport inspectMachine(const Machine& machine, Prompts prompts, const CancelCheck& poll) {
    Connection connection(machine, prompts, poll);
    return reportOf(connection);
}

// Each step needs a new agent.
MachineReport installOn(const Machine& machine, Prompts prompts, const InstallProgress& onProgress) {
    std::string stage;
    int percent = 0;
    const CancelCheck poll = [&] { onProgress(stage, percent); };
    std::optional<Connection> connection(std::in_place, machine, prompts, poll);
    if (connection->programProblem()) {
        stage = concat("Sending Burnish (", formatBytes(portableCopyBytes()), ") to ", machine.name());
        sendProgram(*connection, [&](int sent) { percent = std::max(percent, sent); }, poll);
        connection.emplace(machine, prompts, poll);
    }
    if (connection->programProblem())
        throw failure(concat("Burnish is in ", connection->folder().program(), " on ", machine.name(),
                             ", but does not start there."),
                      "Run bin/burnish in that folder to see why. Its drive must allow programs to run.")
            .about({machineKey});
    if (reportOf(*connection).cudaBytes > 0) {
        stage = "Downloading the CUDA libraries on " + machine.name();
        percent = 0;
        connection->call(FetchCuda(), [&](uint64_t done, uint64_t total) {
            percent = static_cast<int>(100 * done / std::max<uint64_t>(total, 1));
            poll();
        });
        connection.emplace(machine, prompts, poll);
    }
    return reportOf(*connection);
}

} // namespace burnish
