#include "train/self_test_run.h"

#include "compute/precision.h"
#include "compute/random.h"
#include "core/memory_file.h"
#include "formats/safetensors.h"

#include <ATen/ATen.h>
#include <ATen/core/grad_mode.h>

namespace burnish {
namespace {

constexpr double fp16Scale = 1024; // The usual initial loss scale is meant to overflow, which would skip the few steps.

Recipe recipeFor(Precision precision, int64_t images) {
    Recipe recipe;
    recipe.precision = precision;
    recipe.microBatch = images;
    recipe.ema = 0.9;
    recipe.groups = {{.name = "all", .method = methods::full(), .match = {"unet.*", "text_encoder.*"}}};
    return recipe;
}

// The file is in memory and has no name, so a test that is killed leaves nothing behind.
SafetensorsFile roundTrip(const NamedTensors& tensors) {
    const MemoryFile file;
    writeSafetensors(file.path(), tensors);
    return SafetensorsFile(file.path());
}

NamedTensors movedTo(at::Device device, NamedTensors tensors) {
    for (auto& [name, tensor] : tensors)
        tensor = tensor.detach().to(device);
    return tensors;
}

} // namespace

SelfTestRun::SelfTestRun(at::Device device, Precision precision, Batch batch)
    : m_batch(batch), m_recipe(recipeFor(precision, batch.images)), m_model(openModel(m_recipe.model, device)) {
    for (const Role role : allRoles)
        m_model->load(role);
    m_groups = matchGroups(m_recipe.groups, m_model->trainableLayers());
    m_trainStep.emplace(*m_model, m_recipe, m_groups, SavedState(), LossScaler{fp16Scale});
}

std::vector<Example> SelfTestRun::examplesOf(int64_t step) const {
    const std::array captions{"a red circle", "water, river", "tree", ""};
    const Shape shape = m_model->info().latentShape({m_batch.side, m_batch.side});
    std::vector<Example> examples;
    for (int64_t index = 0; index < m_batch.images; ++index) {
        const RngKey rngKey{m_recipe.seed, step, index};
        examples.push_back(makeExample(*m_model, randomNormal(shape, rngKey.bits(Purpose::Order)),
                                       captions.at(index % captions.size()), rngKey));
    }
    return examples;
}

NamedTensors SelfTestRun::outputs() const {
    const at::NoGradGuard noGradients;
    const at::Device device = m_model->device();
    const Example example = examplesOf(1).front();
    const at::Tensor latents = example.latents.to(device);
    NamedTensors outputs{{"the decoded image", m_model->decodeLatents(latents)}};
    outputs["the encoded image"] = m_model->encodeImages(outputs.begin()->second);

    const Autocast autocast(device, m_recipe.precision);
    const at::Tensor times = at::full({1}, example.time, at::kFloat).to(device);
    outputs["the prediction"] = m_model->predict(latents, times, m_model->encodeText({example.caption})).to(at::kFloat);
    return movedTo(at::kCPU, outputs);
}

NamedTensors SelfTestRun::gradients() const {
    const NamedTensors trained = m_groups.front().attach(m_recipe.seed);
    for (const auto& [name, tensor] : trained)
        tensor.set_requires_grad(true);
    const double scale = m_recipe.precision == Precision::Fp16 ? fp16Scale : 1;
    accumulateGradients(*m_model, examplesOf(1), {m_recipe.loss, nullptr, m_recipe.precision, m_batch.images}, scale);
    NamedTensors gradients;
    for (const auto& [name, tensor] : trained)
        if (tensor.grad().defined())
            gradients[name] = tensor.grad().cpu() / scale;
    dropGradients(trained);
    return gradients;
}

double SelfTestRun::step() {
    ++m_steps;
    const TrainStep::Outcome outcome = m_trainStep->run(m_steps, examplesOf(m_steps), 1);
    if (outcome.skipped())
        throw divergence(outcome.fault.empty() ? "a gradient has overflowed" : outcome.fault);
    return outcome.loss.loss;
}

void SelfTestRun::resumeFrom(const SelfTestRun& other) {
    SavedState state = other.m_trainStep->state();
    state.weights = WeightDelta{.tensors = roundTrip(state.weights).lazy()}.applyTo(m_model->trainableLayers());
    state.optimizer = movedTo(m_model->device(), roundTrip(state.optimizer).readAll());
    state.averages = movedTo(m_model->device(), roundTrip(state.averages).readAll());
    m_trainStep.emplace(*m_model, m_recipe, m_groups, std::move(state), other.m_trainStep->scaler());
    m_steps = other.m_steps;
}

NamedTensors SelfTestRun::state() const {
    SavedState state = m_trainStep->state();
    state.weights.merge(state.optimizer);
    for (const auto& [name, average] : state.averages)
        state.weights[name + ".average"] = average;
    return movedTo(at::kCPU, state.weights);
}

} // namespace burnish
