#include "train/workers/worker.h"

#include "app/commands.h"
#include "app/terminal.h"
#include "core/signals.h"
#include "core/text.h"

#include <thread>

namespace burnish {

void serveAsWorker(const Launch& launch, const std::string& devices) {
    deferSignals();
    Channel channel;
    const std::jthread working([&] { runWorkerLoop(launch, devices, channel); });
    for (;; std::this_thread::sleep_for(std::chrono::milliseconds(40))) {
        if (deferredSignal() != 0)
            channel.send(Request::Stop);
        for (const Event& event : channel.takeEvents()) {
            if (const auto* given = std::get_if<NoticeGiven>(&event))
                printNotice(given->notice);
            if (const auto* failed = std::get_if<RunFailed>(&event)) {
                printError(failed->error);
                std::_Exit(failed->error.isBadInput() ? exitBadInput : exitFailure);
            }
            if (std::holds_alternative<RunEnded>(event))
                std::_Exit(deferredSignal() != 0 ? exitSignalBase + deferredSignal() : 0);
        }
    }
}

int runWorker(const WorkerArguments& arguments) {
    const auto size = static_cast<int>(split(arguments.devices, ',').size());
    serveAsWorker({.rank = arguments.rank,
                   .worldSize = size,
                   .localRank = arguments.rank,
                   .localWorldSize = size,
                   .storeFile = arguments.store},
                  arguments.devices);
}

} // namespace burnish
