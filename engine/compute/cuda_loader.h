#pragma once

namespace burnish {

// Loads CUDA if the driver is new enough, or waits for the thread that is loading it. Every thread calls this before
// its work on tensors: once LibTorch has looked for CUDA and found none, it never looks again.
void loadGpuSupport();

} // namespace burnish
