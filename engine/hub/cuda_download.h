#pragma once

#include "core/cuda_libraries.h"
#include "hub/model_download.h"

namespace burnish {

// Downloads NVIDIA's wheels from PyPI, or from the mirror that PIP_INDEX_URL names, and unpacks their libraries. It
// resumes after an interruption. It blocks, on any thread of a program that has a QCoreApplication.
void fetchCudaLibraries(const CudaLibraries& libraries, const FetchProgress& onProgress);

} // namespace burnish
