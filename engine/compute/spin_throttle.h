#pragma once

#include <atomic>
#include <thread>

namespace burnish {

// OpenMP's threads wait for each other by spinning. That is fastest on free cores, and many times slower once another
// program holds one. While this lives, they spin only briefly whenever they have to wait for cores. No result changes.
class SpinThrottle {
public:
    SpinThrottle();

    bool isThrottling() const { return m_isThrottling; }

private:
    void watch(const std::stop_token& stop);

    std::atomic<bool> m_isThrottling = false;
    std::jthread m_watcher;
};

} // namespace burnish
