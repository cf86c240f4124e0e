#pragma once

#include "core/os_resources.h"

#include <algorithm>
#include <condition_variable>
#include <future>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

namespace burnish {

// A parallel map with prefetch: `produce(index)` runs on all cores, a little ahead of `consume(index, result)`, which
// runs in order on this thread. An exception from either stops the work and is rethrown.
template <class Produce, class Consume>
void mapInOrder(size_t count, const Produce& produce, const Consume& consume) {
    using Result = std::invoke_result_t<Produce, size_t>;
    const size_t workers = std::min(count, decodeThreadCount());
    std::mutex mutex;
    std::condition_variable_any changed;
    std::map<size_t, std::future<Result>> ready;
    size_t started = 0;
    size_t consumed = 0;

    const auto work = [&](const std::stop_token& stop) {
        std::unique_lock lock(mutex);
        while (changed.wait(lock, stop, [&] { return started < consumed + 8 * workers; }) && started < count &&
               !stop.stop_requested()) {
            const size_t index = started++;
            lock.unlock();
            std::packaged_task<Result(size_t)> task(std::cref(produce));
            task(index);
            lock.lock();
            ready[index] = task.get_future();
            changed.notify_all();
        }
    };
    std::vector<std::jthread> threads;
    while (threads.size() < workers)
        threads.emplace_back(work);

    for (size_t index = 0; index < count; ++index) {
        std::unique_lock lock(mutex);
        changed.wait(lock, [&] { return ready.contains(index); });
        std::future<Result> result = std::move(ready.extract(index).mapped());
        ++consumed;
        lock.unlock();
        changed.notify_all();
        consume(index, result.get());
    }
}

} // namespace burnish
