#pragma once

#include "distributed/collective.h"
#include "models/family.h"

namespace burnish {

// The part of a batch that one worker runs. The leader, which also loads and saves, takes the fewest.
struct BatchShard {
    size_t first = 0;
    size_t count = 0;

    static BatchShard of(size_t batchSize, size_t rank, size_t workers) {
        const size_t first = batchSize * rank / workers;
        return {first, batchSize * (rank + 1) / workers - first};
    }
};

// All-reduces the gradients of a step, as DDP does. They lie in a few flat buckets, and each is sent as soon as the
// backward pass has filled it. The layout decides the order of a sum, so it depends on nothing but the model and the
// trained tensors, and a resume is exact.
class GradientReducer {
public:
    GradientReducer(Collective& collective, const Family& model);
    ~GradientReducer() { unhook(); }
    GradientReducer(const GradientReducer&) = delete;
    GradientReducer& operator=(const GradientReducer&) = delete;

    bool isLeader() const { return m_collective->rank() == 0; }
    // Before the first step, and whenever other tensors are to be trained.
    void buildBuckets(const NamedTensors& trained);

    // A step calls these in order, and overlap() only before its last backward pass, if it has any.
    BatchShard begin(size_t batchSize);
    void overlap() { m_overlaps = true; }
    void reduceRemaining();
    // Also sums `scalars`. A tensor that no worker's loss has reached is left without a gradient.
    void finish(std::vector<float>& scalars);

private:
    struct Slot {
        at::Tensor tensor;
        at::Tensor gradient; // A view of its bucket.
        size_t bucket = 0;
        bool reached = false;
    };

    struct Bucket {
        at::Tensor values;
        int64_t unfilled = 0; // Slots that the last backward pass has yet to reach.
    };

    void addBucket(std::span<const at::Tensor> tensors);
    void onGradientReady(Slot& slot);
    void unhook();

    Collective* m_collective;
    std::map<std::string, size_t> m_depths; // Each layer's position in the forward pass, from 1.
    std::vector<Slot> m_slots;
    std::vector<Bucket> m_buckets;
    size_t m_sent = 0;
    bool m_overlaps = false;
};

} // namespace burnish
