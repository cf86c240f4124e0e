#pragma once

#include "compute/meta_trace.h"
#include "train/memory/placement.h"

namespace burnish {

// The parts of a run that each have their own peak of memory.
enum class MemoryPhase : std::uint8_t { Encoding, Step, Preview };

inline constexpr std::array memoryPhases{MemoryPhase::Encoding, MemoryPhase::Step, MemoryPhase::Preview};

// What a run would take of one device, from rehearsals of its model at the size of the largest bucket. It remembers
// each, so asking about many plans is cheap. A recipe here has its memory settings settled, and differs from the first
// only in those, its optimiser, its micro-batch and its sizes.
class CostModel {
public:
    CostModel(const Recipe& recipe, bool isOnCpu, int workers);

    const MetaModel& metaModel() const { return m_metaModel; }
    int64_t imagesPerStep() const { return m_images; } // On the busiest device.

    // On a CPU, of the whole process.
    uint64_t peakBytes(const Recipe& recipe);
    uint64_t peakBytes(const Recipe& recipe, MemoryPhase phase);
    // Of every peak, what no plan can save: libraries and workspaces.
    uint64_t overheadBytes() const;
    // The optimiser's, and the moving average if that is on the device.
    uint64_t stateBytes(const Recipe& recipe);
    // What the offloaded blocks take of the host.
    uint64_t hostBytes(const Recipe& recipe) { return weights(recipe).pinnedBytes; }
    // `productRate` is in floating-point operations a second.
    double stepSeconds(const Recipe& recipe, double productRate);

private:
    struct Pass {
        uint64_t bytes = 0;
        Work work;
    };

    struct Weights {
        uint64_t encodingBytes = 0;
        uint64_t trainingBytes = 0;
        uint64_t offloadedBytes = 0;
        uint64_t pinnedBytes = 0;
        int64_t quantisedValues = 0;
    };

    // Each is rehearsed at most once for the numbers that decide it.
    const Pass& pass(MemoryPhase phase, const Shape& decidedBy, const std::function<void()>& rehearse);
    const Pass& learning(const Recipe& recipe);
    const Pass& encoding(const Recipe& recipe);
    const Pass& previewing(const Recipe& recipe);
    const Weights& weights(const Recipe& recipe);
    uint64_t bytesOnDevice(const LayerHandle& layer, WeightPlacement placement) const;

    MetaModel m_metaModel;
    bool m_isOnCpu;
    int m_workers;
    int64_t m_images;
    NamedTensors m_trained;
    uint64_t m_textBytes = 0; // Of one caption, encoded.
    std::map<std::pair<MemoryPhase, Shape>, Pass> m_passes;
    std::map<Shape, Weights> m_weights;
    std::map<const OptimizerSpec*, uint64_t> m_optimizerBytes;
};

} // namespace burnish
