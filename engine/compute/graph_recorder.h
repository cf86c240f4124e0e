#pragma once

#include <functional>

namespace burnish {

// Records a device's work as a CUDA graph, which then runs with one launch. The graphs of one recorder share their
// memory, so a replay may overwrite what another graph has put out.
class GraphRecorder {
public:
    using Work = std::function<void()>;

    virtual ~GraphRecorder() = default;

    // Runs the work where it will be recorded, so that cuBLAS and cuDNN set themselves up beforehand.
    virtual void warmUp(const Work& work) = 0;
    // Records the work, without running it, and returns its replay. The work may not read from the device or copy from
    // the host, and the tensors that it reads must keep their memory.
    virtual Work capture(const Work& work) = 0;
};

} // namespace burnish
