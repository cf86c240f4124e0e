#pragma once

#include "compute/graph_recorder.h"
#include "train/trained_parameters.h"

namespace burnish {

// False for a recipe whose passes draw on the host: with dropout, block swap or a perceptual loss.
bool canReplay(const Recipe& recipe);

// Replays a micro-batch's forward and backward pass as a CUDA graph, of which there is one for each shape of the
// inputs. The first replay, which has other inputs than its capture had, is compared with the plain pass. After a
// mismatch or an error, all passes are plain, with the same results.
class PassGraphs {
public:
    static constexpr size_t mostGraphs = 64; // Each takes some of the driver's memory.

    // It reads nothing that changes but its inputs and the weights, and adds to the parameters' gradients.
    using Pass = std::function<NamedTensors(const NamedTensors& inputs)>;

    // From now on, the gradients must keep their memory.
    PassGraphs(at::Device device, const TrainedParameters& parameters);

    // The gradient of an input that needs one goes on to whatever made it, outside the graph.
    // Only a pass that `startsStep`, with the gradients at zero, can serve for the comparison.
    NamedTensors run(const NamedTensors& inputs, const Pass& pass, bool startsStep);
    // Why it has given up, as a clause, or empty.
    const std::string& problem() const { return m_problem; }

private:
    struct Graph {
        NamedTensors inputs;
        NamedTensors outputs;
        GraphRecorder::Work replay;
    };

    NamedTensors stageInputs(const NamedTensors& inputs);
    NamedTensors runAndCapture(Graph& graph, const Pass& pass);
    NamedTensors replay(const Graph& graph, const NamedTensors& inputs, const Pass& pass, bool startsStep);
    void prove(const Graph& graph, const NamedTensors& expected);
    at::Tensor takeChecksums(const NamedTensors& outputs) const;

    const TrainedParameters& m_parameters;
    std::unique_ptr<GraphRecorder> m_recorder;
    std::map<std::string, Graph> m_graphs;
    NamedTensors m_sharedInputs; // By name and shape.
    bool m_isProven = false;
    std::string m_problem;
};

} // namespace burnish
