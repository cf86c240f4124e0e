#pragma once

#include "distributed/collective.h"
#include "models/family.h"

namespace burnish {

// The places in a batch that one worker takes. The leader, which has other chores, takes the fewest.
struct Share {
    size_t first = 0;
    size_t count = 0;

    static Share of(size_t batchSize, size_t rank, size_t workers) {
        const size_t first = batchSize * rank / workers;
        return {first, batchSize * (rank + 1) / workers - first};
    }
};

// Sums the gradients of a step over the workers. They lie in a few flat buckets, and each is sent as soon as the
// backward pass has filled it. The layout decides the order of a sum, so it depends on nothing but the model and the
// trained tensors, and a resume is exact.
class GradientReducer {
public:
    GradientReducer(Collective& collective, const Family& model);
    ~GradientReducer() { unhook(); }
    GradientReducer(const GradientReducer&) = delete;
    GradientReducer& operator=(const GradientReducer&) = delete;

    bool leads() const { return m_collective->rank() == 0; }
    // Before the first step, and whenever other tensors are to be trained.
    void layOut(const NamedTensors& trained);

    // A step calls these in order, and overlap() only before its last backward pass, if it has any.
    Share begin(size_t batchSize);
    void overlap() { m_overlaps = true; }
    void sendTheRest();
    // Also sums `figures`. A tensor that no worker's loss has reached is left without a gradient.
    void finish(std::vector<float>& figures);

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
    void noteGradient(Slot& slot);
    void unhook();

    Collective* m_collective;
    std::map<std::string, size_t> m_depths; // Each layer's place in the forward pass, from 1.
    std::vector<Slot> m_slots;
    std::vector<Bucket> m_buckets;
    size_t m_sent = 0;
    bool m_overlaps = false;
};

} // namespace burnish
