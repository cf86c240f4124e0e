#include "compute/device_lease.h"

#include "compute/fused/proof.h"
#include "compute/vram_budget.h"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <map>
#include <mutex>

namespace burnish {
namespace {

// Returns whether anyone still holds a lease.
bool setKernelsOf(DeviceLease::Holder holder, std::optional<KernelChoice> choice) {
    static std::mutex mutex;
    static std::map<DeviceLease::Holder, KernelChoice> choices;
    const std::scoped_lock lock(mutex);
    choices.erase(holder);
    if (choice)
        choices[holder] = *choice;
    const KernelChoice kernels = choices.empty() ? KernelChoice() : choices.begin()->second;
    chooseKernels(kernels.deterministic, kernels.tf32);
    allowFusedKernels(kernels.allowsFused);
    return !choices.empty();
}

} // namespace

// cudnn.benchmark stays off, since it would time every algorithm for every bucket.
void chooseKernels(bool deterministic, bool tf32) {
    at::Context& context = at::globalContext();
    context.setDeterministicAlgorithms(deterministic, false);
    context.setDeterministicFillUninitializedMemory(false); // Costs time, and we read no such memory.
    context.setDeterministicCuDNN(deterministic);
    context.setAllowTF32CuDNN(tf32);
    context.setAllowTF32CuBLAS(tf32);
}

DeviceLease::DeviceLease(at::Device device, Holder holder, KernelChoice kernels) : m_device(device), m_holder(holder) {
    if (device.is_cpu()) {
        if (at::get_num_threads() > 1)
            m_throttle.emplace();
        return;
    }
    proveFusedKernels(device);
    if (holder == Holder::Run)
        reserveVramMargin(device);
    setKernelsOf(holder, kernels);
}

DeviceLease::~DeviceLease() {
    if (m_device.is_cpu())
        return;
    if (m_holder == Holder::Run)
        resetMemoryLimit(m_device);
    if (!setKernelsOf(m_holder, std::nullopt)) // A run in progress needs its cached memory.
        releaseCachedMemory(m_device);
}

} // namespace burnish
