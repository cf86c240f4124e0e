#include "core/signals.h"

#include <atomic>
#include <csignal>
#include <ctime>
#include <unistd.h>

namespace burnish {
namespace {

std::atomic<int> firstSignal = 0;
std::atomic<int> signalCount = 0;
std::atomic<int64_t> firstSignalMilliseconds = 0;

void recordSignal(int number) {
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC, &now);
    const int64_t milliseconds = now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
    if (int none = 0; firstSignal.compare_exchange_strong(none, number))
        firstSignalMilliseconds = milliseconds;
    else if (number == SIGINT && milliseconds - firstSignalMilliseconds >= 1000) // A wrapper may repeat one Ctrl-C.
        _exit(exitSignalBase + SIGINT);
    signalCount += number == SIGHUP ? 0 : 1;
}

} // namespace

void deferSignals() {
    std::signal(SIGINT, recordSignal);
    std::signal(SIGTERM, recordSignal);
    if (std::signal(SIGHUP, recordSignal) == SIG_IGN) // Under nohup.
        std::signal(SIGHUP, SIG_IGN);
    std::signal(SIGPIPE, SIG_IGN); // A closed stdout must not kill the run.
    std::signal(SIGXFSZ, SIG_IGN); // The write then fails, and is reported.
}

int deferredSignal() {
    return firstSignal;
}

int deliberateSignalCount() {
    return signalCount;
}

} // namespace burnish
