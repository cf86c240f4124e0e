#include "compute/meta_trace.h"

#include <ATen/ATen.h>
#include <mutex>

namespace burnish {
namespace {

struct TraceCounters {
    bool isOnCpu = true;
    uint64_t bytes = 0;
    uint64_t peakBytes = 0;
    Work work;
};

thread_local std::shared_ptr<TraceCounters> counters; // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)

struct Allocation {
    std::shared_ptr<TraceCounters> owner;
    size_t bytes;
};

class CountingAllocator final : public c10::Allocator {
public:
    c10::DataPtr allocate(size_t bytes) override {
        if (!counters)
            return {nullptr, at::kMeta};
        counters->peakBytes = std::max(counters->peakBytes, counters->bytes += bytes);
        return {nullptr, new Allocation{counters, bytes}, deallocate, at::kMeta};
    }

    void copy_data(void* /*to*/, const void* /*from*/, size_t /*bytes*/) const override {}

private:
    static void deallocate(void* context) {
        const std::unique_ptr<Allocation> allocation(static_cast<Allocation*>(context));
        allocation->owner->bytes -= allocation->bytes;
    }
};

} // namespace

MetaTrace::MetaTrace(bool isOnCpu) {
    static CountingAllocator allocator;
    static std::once_flag once;
    std::call_once(once, c10::SetAllocator, at::kMeta, &allocator, 1);
    counters = std::make_shared<TraceCounters>(TraceCounters{isOnCpu});
}

MetaTrace::~MetaTrace() {
    counters.reset();
}

// NOLINTBEGIN(readability-convert-member-functions-to-static): they mean something only while it lives.
uint64_t MetaTrace::peakBytes() const {
    return counters->peakBytes;
}

const Work& MetaTrace::work() const {
    return counters->work;
}
// NOLINTEND(readability-convert-member-functions-to-static)

bool MetaTrace::isOnCpu() {
    return !counters || counters->isOnCpu;
}

bool MetaTrace::takesCpuKernels(const at::Tensor& input) {
    return input.is_meta() && isOnCpu() && input.scalar_type() == at::kFloat;
}

void MetaTrace::count(const Work& work) {
    if (!counters)
        return;
    counters->work.matmuls += work.matmuls;
    counters->work.convolutions += work.convolutions;
    ++counters->work.operators;
}

void MetaTrace::countFrozen(int64_t rows, at::IntArrayRef weightShape) {
    if (!counters)
        return;
    Work::Frozen& frozen = counters->work.frozen;
    frozen.flops += static_cast<double>(2 * rows * weightShape[0] * weightShape[1]);
    frozen.activationValues += static_cast<double>(rows * (weightShape[0] + weightShape[1]));
    ++frozen.operators;
}

at::Tensor MetaTrace::record(const at::Tensor& output, const Operator& traced) {
    count(traced.forward);
    std::vector<std::pair<std::vector<int64_t>, at::MemoryFormat>> shapes;
    Tensors inputsNeedingGrad;
    for (const at::Tensor& input : traced.inputs) {
        if (needsGradient(input)) {
            inputsNeedingGrad.push_back(input);
            shapes.emplace_back(input.sizes().vec(), input.suggest_memory_format());
        }
    }
    return withBackward(output, inputsNeedingGrad,
                        [shapes, kept = traced.kept, work = traced.backwardForEach,
                         scratchBytes = traced.backwardScratchBytes](const at::Tensor& gradient) {
                            const at::Tensor scratch = at::empty({scratchBytes}, gradient.options().dtype(at::kByte));
                            Tensors gradients;
                            for (const auto& [shape, format] : shapes) {
                                count(shape.size() > 1 ? work : Work());
                                gradients.push_back(at::empty(shape, gradient.options(), format));
                            }
                            return gradients;
                        });
}

} // namespace burnish
