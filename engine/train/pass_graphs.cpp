#include "train/pass_graphs.h"

#include "compute/backend.h"
#include "core/text.h"

#include <ATen/ATen.h>
#include <torch/csrc/autograd/autograd.h>

namespace burnish {
namespace {

constexpr const char* gradientSuffix = ".grad";

std::string keyOf(const NamedTensors& inputs) {
    std::string key;
    for (const auto& [name, input] : inputs)
        key += concat(name, formatShape(input.sizes()), formatShape(input.strides()), input.requires_grad() ? "+" : "");
    return key;
}

// The pass, with the gradients of its inputs among its outputs.
NamedTensors runWithInputGradients(const PassGraphs::Pass& pass, const NamedTensors& inputs) {
    NamedTensors outputs = pass(inputs);
    for (const auto& [name, input] : inputs)
        if (input.grad().defined())
            outputs[name + gradientSuffix] = std::exchange(input.mutable_grad(), {});
    return outputs;
}

NamedTensors copiesOf(NamedTensors tensors) {
    for (auto& [name, tensor] : tensors)
        tensor = tensor.detach().clone().set_requires_grad(tensor.requires_grad());
    return tensors;
}

} // namespace

bool canReplay(const Recipe& recipe) {
    return recipe.loss.perceptual == 0 && recipe.memory.offloadBlocks.value_or(0) == 0 &&
           std::ranges::none_of(recipe.groups, &Group::hasDropout);
}

PassGraphs::PassGraphs(at::Device device, const TrainedParameters& parameters)
    : m_parameters(parameters), m_recorder(backendOf(device).makeGraphRecorder(device)) {
    parameters.clearGradients(/*keepsMemory=*/true);
}

NamedTensors PassGraphs::run(const NamedTensors& inputs, const Pass& pass, bool startsStep) {
    const std::string key = keyOf(inputs);
    if (!m_problem.empty() || (!m_graphs.contains(key) && m_graphs.size() == mostGraphs))
        return pass(inputs);
    NamedTensors outputs;
    if (m_graphs.contains(key)) {
        outputs = replay(m_graphs.at(key), inputs, pass, startsStep);
    } else {
        Graph graph{stageInputs(inputs)};
        outputs = runAndCapture(graph, pass);
        m_graphs.emplace(key, std::move(graph));
    }
    if (!m_problem.empty()) {
        m_graphs.clear();
        m_sharedInputs.clear();
    }
    Tensors roots;
    Tensors gradients;
    for (const auto& [name, input] : inputs) {
        if (outputs.contains(name + gradientSuffix)) {
            roots.push_back(input);
            gradients.push_back(outputs.at(name + gradientSuffix));
        }
    }
    if (!roots.empty())
        torch::autograd::backward(roots, gradients);
    return outputs;
}

// Every length of text with every size of image is a graph, so those with an input in common keep one copy of it.
NamedTensors PassGraphs::stageInputs(const NamedTensors& inputs) {
    NamedTensors staged = copiesOf(inputs);
    for (auto& [name, input] : staged) {
        if (input.requires_grad())
            continue;
        if (const auto [shared, isNew] = m_sharedInputs.emplace(keyOf({{name, input}}), input); !isNew)
            input = shared->second.copy_(input);
    }
    return staged;
}

// The warm-up is the real pass, since a capture computes nothing.
NamedTensors PassGraphs::runAndCapture(Graph& graph, const Pass& pass) {
    NamedTensors outputs;
    m_recorder->warmUp([&] { outputs = runWithInputGradients(pass, graph.inputs); });
    try {
        graph.replay = m_recorder->capture([&] { graph.outputs = runWithInputGradients(pass, graph.inputs); });
    } catch (const c10::Error& error) {
        m_problem = concat("a step could not be captured (", firstLine(error.msg()), ")");
    }
    return copiesOf(outputs);
}

NamedTensors PassGraphs::replay(const Graph& graph, const NamedTensors& inputs, const Pass& pass, bool startsStep) {
    for (const auto& [name, input] : inputs)
        graph.inputs.at(name).detach().copy_(input.detach());
    if (!m_isProven && startsStep)
        prove(graph, runWithInputGradients(pass, graph.inputs));
    if (!m_isProven)
        return runWithInputGradients(pass, graph.inputs);
    graph.replay();
    return copiesOf(graph.outputs);
}

// Kernels that are not deterministic differ in their last bits. A pass that overflows proves nothing either way.
void PassGraphs::prove(const Graph& graph, const NamedTensors& expected) {
    const at::Tensor wanted = takeChecksums(expected);
    if (!wanted.isfinite().all().item<bool>())
        return;
    graph.replay();
    m_isProven = takeChecksums(graph.outputs).allclose(wanted, 0.02, 0);
    if (!m_isProven)
        m_problem = "a replayed step differs from the plain one";
}

// The norm of each output and of each bucket's gradients, which it then clears.
at::Tensor PassGraphs::takeChecksums(const NamedTensors& outputs) const {
    m_parameters.flush();
    Tensors norms;
    for (const auto& [name, output] : outputs)
        norms.push_back(output.to(at::kFloat).norm());
    for (const TrainedParameters::Bucket& bucket : m_parameters.buckets())
        norms.push_back(bucket.parameters->gradients().norm());
    m_parameters.clearGradients(/*keepsMemory=*/true);
    return at::stack(norms).cpu();
}

} // namespace burnish
