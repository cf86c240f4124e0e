#pragma once

#include <thread>

namespace burnish {

// OpenMP's threads spin-wait at barriers. That is fastest on free cores, and many times slower once another program
// holds one. While this lives, they spin only briefly whenever the cores are contended. No result changes.
class SpinThrottle {
public:
    SpinThrottle();

private:
    std::jthread m_watcher;
};

} // namespace burnish
