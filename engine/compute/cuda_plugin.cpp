#include "compute/cuda_plugin.h"

#include <ATen/cuda/CUDAGraph.h>
#include <c10/core/Event.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/util/ScopeExit.h>
#include <cuda_runtime_api.h>

namespace burnish {
namespace {

std::vector<void*> loadKernels(const std::string& cubin, std::span<const char* const> names) {
    cudaLibrary_t library = nullptr;
    C10_CUDA_CHECK(cudaLibraryLoadData(&library, cubin.data(), nullptr, nullptr, 0, nullptr, nullptr, 0));
    std::vector<void*> kernels;
    for (const char* name : names) {
        cudaKernel_t kernel = nullptr;
        C10_CUDA_CHECK(cudaLibraryGetKernel(&kernel, library, name));
        kernels.push_back(kernel);
    }
    return kernels;
}

void launchKernel(int gpu, void* kernel, KernelGrid grid, void* argument) {
    const c10::cuda::CUDAGuard onGpu(static_cast<c10::DeviceIndex>(gpu));
    C10_CUDA_CHECK(cudaLaunchKernel(kernel, dim3(grid.blocks), dim3(grid.threadsPerRow, grid.rowsPerBlock), &argument,
                                    0, c10::cuda::getCurrentCUDAStream()));
}

void waitFor(c10::cuda::CUDAStream earlier, c10::cuda::CUDAStream waiting) {
    c10::Event done(c10::kCUDA);
    done.record(earlier);
    done.block(waiting);
}

// CUDA cannot capture the default stream, so this has one of its own.
class CudaGraphRecorder final : public GraphRecorder {
public:
    explicit CudaGraphRecorder(int gpu)
        : m_stream(c10::cuda::getStreamFromPool(/*isHighPriority=*/true, static_cast<c10::DeviceIndex>(gpu))) {}

    // The allocator keeps blocks by stream, so the other stream's are released first.
    void warmUp(const Work& work) override {
        c10::cuda::CUDACachingAllocator::emptyCache();
        onOwnStream(work);
    }

    Work capture(const Work& work) override {
        c10::cuda::CUDACachingAllocator::emptyCache();
        const auto graph = std::make_shared<at::cuda::CUDAGraph>();
        onOwnStream([&] {
            graph->capture_begin(m_pool, cudaStreamCaptureModeThreadLocal); // The loader's thread pins memory.
            std::exception_ptr failure; // The first error names the cause, and ending the capture may add another.
            for (const Work& stage : {work, Work([&] { graph->capture_end(); })}) {
                try {
                    stage();
                } catch (...) {
                    failure = failure ? failure : std::current_exception();
                }
            }
            if (failure)
                std::rethrow_exception(failure);
        });
        return [graph] { graph->replay(); };
    }

private:
    void onOwnStream(const Work& work) const {
        const c10::cuda::CUDAStream usual = c10::cuda::getCurrentCUDAStream(m_stream.device_index());
        waitFor(usual, m_stream);
        const c10::cuda::CUDAStreamGuard onStream(m_stream);
        const auto join = c10::make_scope_exit([&] { cudaStreamSynchronize(m_stream); }); // After an error too.
        work();
    }

    c10::cuda::CUDAStream m_stream;
    c10::MempoolId_t m_pool = at::cuda::graph_pool_handle();
};

} // namespace

void burnishReportCuda(CudaRuntime& report) {
    report.loadKernels = loadKernels;
    report.launchKernel = launchKernel;
    report.makeGraphRecorder = [](int gpu) { return std::make_unique<CudaGraphRecorder>(gpu); };
    report.setMemoryFraction = [](int gpu, double shareOfTotal) {
        c10::cuda::CUDACachingAllocator::setMemoryFraction(shareOfTotal, static_cast<c10::DeviceIndex>(gpu));
    };
    cudaRuntimeGetVersion(&report.runtimeVersion);
    int count = 0;
    cudaError_t status = cudaGetDeviceCount(&count);
    for (int index = 0; status == cudaSuccess && index < count; ++index) {
        cudaDeviceProp properties{};
        status = cudaGetDeviceProperties(&properties, index);
        if (status == cudaSuccess)
            report.gpus.push_back(
                {properties.name, properties.totalGlobalMem, 10 * properties.major + properties.minor});
    }
    if (report.gpus.empty())
        report.problem =
            std::string("CUDA reports: ") + cudaGetErrorString(status == cudaSuccess ? cudaErrorNoDevice : status);
}

} // namespace burnish
