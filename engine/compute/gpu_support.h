#pragma once

namespace burnish {

// Loads CUDA, if there is a driver that is new enough, or waits for the thread that is at it. Every thread calls this
// before its work on tensors: once LibTorch has looked for CUDA and found none, it never looks again.
void loadGpuSupport();

} // namespace burnish
