#pragma once

#include "support/stand_in_device.h"

#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/Tensor.h>
#include <deque>
#include <regex>

namespace burnish::testing {

// When the stand-in does its work, and how much that is. The main stream's is done at once, and a graph's only at a
// replay. The side stream's is done as late as its events allow, so that a missing wait gives wrong values.
struct StandInQueue {
    using Work = std::function<void()>;

    static inline thread_local c10::StreamId currentStream = 0;

    std::optional<std::vector<Work>> captured; // While a graph is being captured.
    std::deque<Work> sideWork;
    int64_t sideWorkQueued = 0; // So far. An event is such a count.
    int64_t sideWorkSeen = 0;
    StandInWork counts;

    // Views and allocations launch nothing.
    static bool isKernel(const std::string& name) {
        static const std::regex isFree("aten::(empty.*|resize_|set_|_?(reshape_alias|view.*|as_strided|unfold))");
        return !std::regex_match(name, isFree);
    }

    // A broadcast value is read once.
    static int64_t bytesTouched(const at::Tensor& tensor) {
        int64_t bytes = tensor.element_size();
        for (int64_t dimension = 0; dimension < tensor.dim(); ++dimension)
            bytes *= tensor.stride(dimension) == 0 ? 1 : tensor.size(dimension);
        return bytes;
    }

    void count(const std::string& name, const std::vector<at::Tensor>& operands) {
        static const std::regex isProduct(".*(mm_?|convolution.*|attention.*)");
        ++counts.operators;
        if (!std::regex_match(name, isProduct))
            for (const at::Tensor& tensor : operands)
                counts.elementwiseBytes += tensor.defined() ? bytesTouched(tensor) : 0;
    }

    // `work` holds only the CPU's views, so a tensor that is freed is freed on the device.
    void submit(const Work& work) {
        const auto belowAutograd = [work] {
            const at::AutoDispatchBelowADInplaceOrView guard;
            const c10::impl::ExcludeDispatchKeyGuard noAutocast(c10::autocast_dispatch_keyset);
            work();
        };
        if (captured) {
            captured->emplace_back(belowAutograd);
        } else if (currentStream != 0) {
            sideWork.emplace_back(belowAutograd);
            ++sideWorkQueued;
        } else {
            noteKernel();
            belowAutograd();
        }
    }

    // The main stream runs one.
    void noteKernel() {
        counts.copiesAhead += std::min<int64_t>(std::ssize(sideWork), sideWorkQueued - sideWorkSeen);
        sideWorkSeen = sideWorkQueued;
    }

    void finishSideWork(int64_t count) {
        for (; sideWorkQueued - std::ssize(sideWork) < count; sideWork.pop_front())
            sideWork.front()();
    }
};

} // namespace burnish::testing
