#pragma once

#include "distributed/collective.h"
#include "models/family.h"
#include "train/trained_parameters.h"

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

// All-reduces the gradients of a step, as DDP does: each bucket is sent as soon as the backward pass has filled it.
class GradientReducer {
public:
    GradientReducer(Collective& collective, const Family& model);
    GradientReducer(const GradientReducer&) = delete;
    GradientReducer& operator=(const GradientReducer&) = delete;

    bool isLeader() const { return m_collective->rank() == 0; }
    TrainedParameters::Layout layoutFor(const NamedTensors& trained) const;
    // Before the first step, and whenever other tensors are to be trained.
    void attach(const TrainedParameters& parameters);

    // A step calls these in order, and overlap() only before its last backward pass, if it has any.
    BatchShard begin(size_t batchSize);
    void overlap() { m_overlaps = true; }
    void reduceRemaining();
    // Also sums `scalars`. A tensor that any worker's loss has reached counts as reached for all.
    void finish(std::vector<float>& scalars);

private:
    void onGradient(size_t bucket);
    void sendNext();

    Collective* m_collective;
    std::map<std::string, size_t> m_depths; // Each layer's position in the forward pass, from 1.
    const TrainedParameters* m_parameters = nullptr;
    std::vector<size_t> m_unfilled; // For each bucket, the tensors that the last backward pass has yet to reach.
    size_t m_sent = 0;
    bool m_overlaps = false;
};

} // namespace burnish
