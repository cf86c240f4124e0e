#pragma once

#include "models/layer_groups.h"
#include "optim/optimizer.h"

#include <list>

namespace burnish {

struct TrainedGroup {
    std::string name;
    double learningRate = 0;
    NamedTensors tensors; // The live ones, which the network reads.
    double loraPlus = 1;
    LayerTable loras; // Those of its layers whose LoRA can be staged.

    // Attaches the group's adapters, if they are not yet.
    static TrainedGroup of(const MatchedGroup& group, int64_t seed);
};

NamedTensors tensorsOf(const std::vector<TrainedGroup>& groups);

// The tensors that a step trains, moved into a few flat buffers. For the passes, the LoRAs of linear layers are staged:
// one copy casts them all, and their gradients are added up in the same precision and layout.
class TrainedParameters {
public:
    static constexpr int64_t largestBucketValues = 1L << 25U; // An update takes a few copies of one bucket.

    // The layout decides the order of sums, so it depends on nothing else, and a resume is exact.
    struct Layout {
        std::map<std::string, size_t> depths; // Each layer's place in the forward pass. Without, names give the order.
        int64_t bucketValues = largestBucketValues;
    };

    struct Bucket {
        size_t group;
        size_t depth; // Of its earliest layer.
        std::unique_ptr<ParameterBucket> parameters;
        at::Tensor staged; // These two are undefined, unless it holds staged LoRAs.
        at::Tensor stagedGradients;

        // Moves the staged gradients to the others, which are in fp32. Call it after each backward pass.
        void flush() const;
    };

    // While it lives, the layers read the staged LoRAs, so the weights must not change.
    class Staging {
    public:
        explicit Staging(const TrainedParameters* parameters); // Does nothing for null.
        ~Staging();
        Staging(const Staging&) = delete;
        Staging& operator=(const Staging&) = delete;

    private:
        const TrainedParameters* m_parameters;
    };

    TrainedParameters(std::vector<TrainedGroup> groups, Precision precision, const Layout& layout);

    const std::vector<TrainedGroup>& groups() const { return m_groups; }
    const std::vector<Bucket>& buckets() const { return m_buckets; } // In the order of the backward pass.
    const std::vector<Stack>& stacks() const { return m_stacks; }
    const NamedTensors& tensors() const { return m_tensors; }

    // Gives the optimiser a state for every tensor, laid out like them.
    void prepare(Optimizer& optimizer) const;

    void flush() const;
    // Frees them, unless a CUDA graph needs them to stay where they are.
    void clearGradients(bool keepsMemory = false) const;
    NamedTensors gradients() const; // Views, for the tensors that the loss reaches.

private:
    void addBuckets(size_t group, const NamedTensors& tensors, const Layout& layout,
                    std::optional<at::ScalarType> stagedType);
    void stage(Bucket& bucket, at::ScalarType type);

    std::vector<TrainedGroup> m_groups;
    NamedTensors m_tensors;
    std::vector<Bucket> m_buckets;
    std::vector<Stack> m_stacks;
    std::list<std::pair<std::shared_ptr<LayerHandle>, StagedLora>> m_staged;
};

} // namespace burnish
