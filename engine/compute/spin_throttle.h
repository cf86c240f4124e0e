#pragma once

#include <thread>

namespace burnish {

// OpenMP's threads wait for each other by spinning. That is fastest on free cores, and many times slower once another
// program holds one. While this lives, they spin only briefly whenever they have to wait for cores. No result changes.
class SpinThrottle {
public:
    SpinThrottle();

private:
    std::jthread m_watcher;
};

} // namespace burnish
