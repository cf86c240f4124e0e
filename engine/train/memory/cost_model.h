#pragma once

#include "compute/meta_trace.h"
#include "train/memory/placement.h"
#include "train/trained_parameters.h"

namespace burnish {

// The parts of a run that each have their own peak of memory.
enum class MemoryPhase : std::uint8_t { Encoding, Step, Sampling };

inline constexpr std::array memoryPhases{MemoryPhase::Encoding, MemoryPhase::Step, MemoryPhase::Sampling};

inline constexpr double diskBytesPerSecond = 1e9; // When weights are read.

// The time of a step, or of other work, as a function of the device's matmul throughput.
struct StepCost {
    double flops = 0;
    double dispatchSeconds = 0;
    double memorySeconds = 0;      // For the optimiser update, dequantising and uploads.
    bool overlapsDispatch = false; // A GPU computes while the next operators are dispatched.

    double seconds(double flopsPerSecond) const {
        const double computing = flops / flopsPerSecond;
        return (overlapsDispatch ? std::max(computing, dispatchSeconds) : computing + dispatchSeconds) + memorySeconds;
    }
};

// A run's work besides its steps.
struct OverheadCosts {
    StepCost sample;         // One image.
    StepCost validationDraw; // One example.
    StepCost encoding;       // One image, with its caption and its references.
    uint64_t modelBytes = 0; // In its files.
};

// Estimates a run's memory and time on one device, by tracing its model on the meta device at the largest bucket.
// Traces are cached, so comparing many plans is cheap. A recipe passed in must have its memory settings resolved, and
// may differ from the constructor's only in those, its optimiser, its matmuls, its micro-batch and its sizes.
class CostModel {
public:
    CostModel(const Recipe& recipe, bool isOnCpu, int workers);

    const MetaModel& metaModel() const { return m_metaModel; }
    int64_t imagesPerStep() const { return m_images; } // On the busiest device.

    // On a CPU, this covers the whole process.
    uint64_t peakBytes(const Recipe& recipe);
    uint64_t peakBytes(const Recipe& recipe, MemoryPhase phase);
    // From now on, a plan whose encoding phase would pass this streams as much of the text encoders as it must.
    void limitEncoding(uint64_t bytes) { m_encodingLimit = bytes; }
    uint64_t streamedBytes(const Recipe& recipe);
    // The fixed part of every peak: libraries and workspaces.
    uint64_t overheadBytes() const;
    // The optimiser's state, and the EMA if that is on the device.
    uint64_t stateBytes(const Recipe& recipe);
    // The RAM that the swapped blocks take.
    uint64_t hostBytes(const Recipe& recipe);
    // What CUDA graphs add to every peak.
    uint64_t graphBytes(const Recipe& recipe);
    // How many blocks gradient checkpointing can cover.
    int64_t checkpointableBlocks(Recipe recipe);
    StepCost stepCost(const Recipe& recipe);
    OverheadCosts overheadCosts(const Recipe& recipe);

private:
    struct Pass {
        uint64_t bytes = 0;
        Work work;
        int64_t checkpointedBlocks = 0;
    };

    struct Weights {
        uint64_t encodingBytes = 0;
        uint64_t streamableBytes = 0; // Of the text encoders.
        uint64_t largestStreamable = 0;
        uint64_t trainingBytes = 0;
        uint64_t denoiserBytes = 0;
        uint64_t offloadedBytes = 0;
        int64_t dequantisedValues = 0;
        int64_t eightBitValues = 0; // Multiplied as they are.
    };

    // Memoised by phase and `cacheKey`.
    const Pass& pass(MemoryPhase phase, const Shape& cacheKey, const std::function<void()>& runOnMeta);
    const Pass& trainingPass(const Recipe& recipe);
    const Pass& encodingPass(const Recipe& recipe);
    const Pass& referenceEncodingPass(const Recipe& recipe, Size size);
    const Pass& samplingPass(const Recipe& recipe);
    const Pass& decodingPass(const Recipe& recipe);
    StepCost costOf(const Work& work, double passes, double fetches, const Recipe& recipe);
    uint64_t withSlack(uint64_t bytes, uint64_t persistentBytes = 0) const;
    const Weights& weights(const Recipe& recipe);
    uint64_t baseBytes(const Recipe& recipe) const;
    uint64_t unstreamedEncodingBytes(const Recipe& recipe);
    uint64_t bytesOnDevice(const LayerHandle& layer, WeightPlacement placement) const;

    MetaModel m_metaModel;
    bool m_isOnCpu;
    int64_t m_images;
    uint64_t m_encodingLimit = UINT64_MAX;
    std::unique_ptr<TrainedParameters> m_trained;
    int64_t m_trainedValues = 0;
    Conditioning m_text;   // The longest caption, encoded.
    Conditioning m_prompt; // Likewise, or a longer sample prompt.
    std::map<std::pair<MemoryPhase, Shape>, Pass> m_passes;
    std::map<Shape, Weights> m_weights;
    std::map<const OptimizerSpec*, uint64_t> m_optimizerBytes;
};

} // namespace burnish
