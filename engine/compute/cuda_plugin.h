#pragma once

#include <string>
#include <vector>

// The boundary with libburnish_cuda.so. Loading the plugin brings in libtorch_cuda.so, which registers the back end.
namespace burnish {

struct CudaReport {
    std::vector<std::string> gpuNames;
    std::string problem; // Why there are none, as a clause.
};

extern "C" void burnishReportCuda(CudaReport& report);

} // namespace burnish
