#pragma once

#include "compute/arithmetic.h"
#include "compute/loss_scaler.h"
#include "train/example.h"

// What the leader of a run tells its other workers, and how that travels. The first order is a LoadOrder and the
// second an AdoptOrder.
namespace burnish {

// All that decides the bits of an encoding, besides the model and the recipe.
std::string describeForEncodings(const Arithmetic& arithmetic);

// Answered with a LoadReport.
struct LoadOrder {
    std::string recipe; // As YAML.
    int threads = 0;
};

struct LoadReport {
    std::string model; // Its fingerprints.
    std::string arithmetic;
    bool isOnGpu = false;

    static LoadReport of(const Family& model, const Arithmetic& arithmetic);
};

// The state that the run starts from. Each tensor is then broadcast in turn.
struct AdoptOrder {
    Shapes weights;
    Shapes optimizer;
    std::map<std::string, double> alphas;
    std::optional<LossScaler> scaler;
};

// Answered with the encoding, which is empty without a subject.
struct EncodeOrder {
    std::optional<Subject> subject;
};

struct LearnOrder {
    int64_t step = 0;
    double rateFactor = 1;
    std::vector<Example> batch; // Those outside the worker's share are blank.
};

using Order = std::variant<LoadOrder, AdoptOrder, EncodeOrder, LearnOrder>;

// Of an Order, a LoadReport or NamedTensors.
template <class Message>
std::string pack(Message message);
template <class Message>
Message unpack(std::string_view bytes);

} // namespace burnish
