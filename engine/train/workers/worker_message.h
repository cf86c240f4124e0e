#pragma once

#include "compute/loss_scaler.h"
#include "compute/numerics_fingerprint.h"
#include "train/example.h"

// The messages from a run's leader to its other workers, and their serialisation. The first is a LoadMessage and the
// second a StateMessage.
namespace burnish {

// The cache-key part for everything that affects an encoding, besides the model and the recipe.
std::string describeForEncodings(const NumericsFingerprint& numerics);

// Answered with a LoadReport.
struct LoadMessage {
    std::string recipe; // As YAML.
    int threads = 0;
    bool allowsFusedKernels = true;
    uint64_t streamedBytes = 0;
};

struct LoadReport {
    std::string model; // Its fingerprints.
    std::string numerics;
    bool isOnGpu = false;

    static LoadReport of(const Family& model, const NumericsFingerprint& numerics);
};

// The state that the run starts from. Each tensor is then broadcast in turn.
struct StateMessage {
    Shapes weights;
    Shapes optimizer;
    std::map<std::string, double> alphas;
    std::optional<LossScaler> scaler;
};

// Answered with the encoding, which is empty without an input.
struct EncodeMessage {
    std::optional<EncoderInput> input;
};

struct StepMessage {
    int64_t step = 0;
    double lrFactor = 1;
    std::vector<Example> batch; // Those outside the worker's shard are blank.
};

struct PlainLayersMessage {
    std::vector<std::string> layers;
};

using WorkerMessage = std::variant<LoadMessage, StateMessage, EncodeMessage, StepMessage, PlainLayersMessage>;

// `Message` is WorkerMessage, LoadReport or NamedTensors.
template <class Message>
std::string pack(Message message);
template <class Message>
Message unpack(std::string_view bytes);

} // namespace burnish
