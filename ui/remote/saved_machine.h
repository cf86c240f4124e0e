#pragma once

#include "remote/machine.h"

#include <QVariantMap>
#include <optional>

namespace burnish {

// A machine that the user has added.
struct SavedMachine {
    Machine machine;
    std::vector<RemoteGpu> gpus; // As last seen.
    QString shutdownCommand;     // The user's own, for this machine's shell.

    // Empty if the preferences have been damaged.
    static std::optional<SavedMachine> fromMap(const QVariantMap& map);
    QVariantMap toMap() const;
    bool operator==(const SavedMachine&) const = default;
};

// Where new runs train.
struct TrainingPlace {
    std::optional<SavedMachine> remote;
    std::string devices; // As for --devices.

    // For work that stays on this machine, such as captioning.
    std::string localDevices() const { return remote ? "" : devices; }
    std::string machineName() const { return remote ? remote->machine.name() : ""; }
    // The smallest of the remote cards that a run may get.
    std::optional<RemoteGpu> remoteGpu() const;
    bool operator==(const TrainingPlace&) const = default;
};

// "NVIDIA H100, 80 GiB"
QString describeCard(const RemoteGpu& gpu);

} // namespace burnish
