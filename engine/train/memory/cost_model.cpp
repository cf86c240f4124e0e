#include "train/memory/cost_model.h"

#include "compute/gradient_checkpointing.h"
#include "compute/precision.h"
#include "compute/quantised.h"
#include "models/vae_tiling.h"
#include "sample/sampler.h"
#include "train/optimizer_step.h"

#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <ATen/core/grad_mode.h>

namespace burnish {
namespace {

constexpr uint64_t mebibyte = 1UL << 20U;

// Costs that a meta-device trace cannot see. The CPU's are fitted to benchmark runs, and the GPU's are estimates.
struct DeviceConstants {
    uint64_t fixedBytes;       // Libraries and workspaces.
    double slack;              // Allocator overhead factor on temporary tensors.
    double operatorSeconds;    // For each call, with the small ones around it.
    double secondsPerByte;     // Of memory that is read or written.
    double secondsPerUploaded; // For each byte copied to the device.
};

constexpr DeviceConstants cpuConstants{200 * mebibyte, 1.1, 3e-5, 5e-11, 0};
constexpr DeviceConstants gpuConstants{900 * mebibyte, 1.2, 3e-5, 2e-12, 1e-10};

constexpr uint64_t scratchPerThread = 12 * mebibyte;
constexpr double winogradShare = 0.45; // Winograd's time relative to direct convolution.
constexpr uint64_t lpipsBytes = 60 * mebibyte;
constexpr uint64_t lpipsBytesPerPixel = 3000; // VGG's activations, for the prediction and its target.

Conditioning withCropInfo(const Family& model, Conditioning conditioning, Size size) {
    for (const auto& [name, tensor] : model.encodeCropInfo({.size = size}))
        conditioning[name] = tensor.to(at::kMeta);
    return conditioning;
}

// Text encodings held in RAM: for val_loss, the samples, this batch and the next.
uint64_t textEncodingsHeld(const Recipe& recipe) {
    const PreviewSettings& preview = recipe.preview;
    return (recipe.validate.everySteps > 0 ? recipe.validate.draws : 0) +
           (preview.everySteps > 0 ? preview.images + std::ssize(preview.prompts) + 1 : 0) + 2 * recipe.imagesPerStep();
}

} // namespace

CostModel::CostModel(const Recipe& recipe, bool isOnCpu, int workers)
    : m_metaModel(recipe), m_isOnCpu(isOnCpu), m_workers(workers),
      m_images((recipe.imagesPerStep() + workers - 1) / workers) {
    for (const MatchedGroup& group : m_metaModel.groups)
        m_trained.merge(group.attach(0));
    for (const auto& [name, tensor] : m_trained)
        tensor.set_requires_grad(true);
    const at::NoGradGuard noGradients;
    m_textBytes = sizeof(float) * countValues(m_metaModel.model->encodeText({""}));
}

const CostModel::Pass& CostModel::pass(MemoryPhase phase, const Shape& cacheKey,
                                       const std::function<void()>& runOnMeta) {
    const std::pair key(phase, cacheKey);
    if (!m_passes.contains(key)) {
        const MetaTrace trace(m_isOnCpu);
        runOnMeta();
        m_passes[key] = {trace.peakBytes(), trace.work()};
    }
    return m_passes.at(key);
}

const CostModel::Pass& CostModel::trainingPass(const Recipe& recipe) {
    const Objective objective{.precision = recipe.precision,
                              .microBatch = std::min(m_images, settled(recipe.microBatch)),
                              .gradientCheckpointing = recipe.memory.recompute.value()};
    const int64_t side = settled(recipe.resolution);
    return pass(MemoryPhase::Step, {side, objective.microBatch, objective.gradientCheckpointing ? 1 : 0}, [&] {
        const Family& model = *m_metaModel.model;
        const at::Tensor blank = at::zeros(model.info().latentShape({side, side}));
        Example example{blank, blank};
        if (!m_metaModel.trains(Role::TextEncoder))
            example.text = encodePrompt(model, {}, recipe.precision);
        if (m_workers > 1 || objective.microBatch < m_images) // Accumulation keeps the gradients allocated.
            for (const auto& [name, tensor] : m_trained)
                tensor.mutable_grad() = at::empty_like(tensor);

        const std::vector<Example> examples(objective.microBatch, example);
        at::Tensor loss = computeLosses(model, examples, objective).losses.sum();
        if (recipe.loss.perceptual > 0) {
            const GradientCheckpointing checkpointing(objective.gradientCheckpointing);
            loss =
                loss + model.decodeLatents(loss + blank.to(at::kMeta).expand({objective.microBatch, -1, -1, -1})).sum();
        }
        if (loss.requires_grad())
            loss.backward();
        dropGradients(m_trained);
    });
}

const CostModel::Pass& CostModel::encodingPass(const Recipe& recipe) {
    const int64_t side = settled(recipe.resolution);
    return pass(MemoryPhase::Encoding, {side, encodingTileOf(recipe)}, [&] {
        const at::NoGradGuard noGradients;
        encodePrompt(*m_metaModel.model, {}, recipe.precision);
        encodeInTiles(*m_metaModel.model, at::empty({1, 3, side, side}, at::kMeta), encodingTileOf(recipe));
    });
}

const CostModel::Pass& CostModel::samplingPass(const Recipe& recipe) {
    const Size size{settled(recipe.preview.size), settled(recipe.preview.size)};
    return pass(MemoryPhase::Sampling, {size.width, samplingTileOf(recipe)}, [&] {
        const at::NoGradGuard noGradients;
        const Family& model = *m_metaModel.model;
        const at::Tensor latents = at::empty(model.info().latentShape(size), at::kMeta);
        const Conditioning conditioning = withCropInfo(model, encodePrompt(model, {}, recipe.precision), size);
        {
            const Autocast autocast(at::kMeta, recipe.precision);
            model.predictWithGuidance(latents, at::empty({1}, at::kMeta), conditioning, conditioning,
                                      recipe.preview.guidance);
        }
        decodeSample(model, latents, recipe.precision, samplingTileOf(recipe));
    });
}

uint64_t CostModel::bytesOnDevice(const LayerHandle& layer, WeightPlacement placement) const {
    const at::Tensor& weight = layer.weight.tensor;
    if (layer.kind != LayerKind::Norm &&
        (placement.place == Place::File || (placement.place == Place::Host && !m_isOnCpu)))
        return 0;
    return placement.format == BaseFormat::Stored ? weight.nbytes()
                                                  : Quantised::bytesFor(weight.sizes(), placement.format);
}

const CostModel::Weights& CostModel::weights(const Recipe& recipe) {
    const MemorySettings& memory = recipe.memory;
    const auto [entry, isNew] =
        m_weights.try_emplace({memory.unloadEncoders.value() ? 1 : 0, static_cast<int64_t>(memory.base),
                               settled(memory.offloadBlocks), recipe.preview.everySteps});
    Weights& weights = entry->second;
    if (!isNew)
        return weights;
    const PlacementPlan plan = placementFor(recipe, m_metaModel);
    int64_t largestQuantised = 0;
    for (const auto& [name, layer] : m_metaModel.model->layers()) {
        const WeightPlacement placement = placementOf(plan.whileTraining, name);
        weights.encodingBytes += bytesOnDevice(*layer, placementOf(plan.whileEncoding, name));
        weights.trainingBytes += bytesOnDevice(*layer, placement);
        if (placement.place == Place::Host) {
            const uint64_t bytes = bytesOnDevice(*layer, {.format = placement.format});
            weights.offloadedBytes += bytes;
            weights.pinnedBytes += pinnedBytesFor(bytes);
        }
        if (placement.format != BaseFormat::Stored) {
            weights.quantisedValues += layer->weight.tensor.numel();
            largestQuantised = std::max(largestQuantised, layer->weight.tensor.numel());
        }
        weights.trainingBytes += sizeof(float) * countValues(layer->addedTensors());
    }
    weights.trainingBytes += 6 * largestQuantised; // The largest layer, while it is dequantised.
    return weights;
}

uint64_t CostModel::stateBytes(const Recipe& recipe) {
    const auto [entry, isNew] = m_optimizerBytes.try_emplace(recipe.optimizer.kind);
    if (isNew)
        entry->second = optimizerBytes(recipe.optimizer, shapesOf(m_trained));
    const bool emaOnDevice = recipe.ema > 0 && (m_isOnCpu || !recipe.memory.emaOnHost.value());
    return entry->second + (emaOnDevice ? sizeof(float) * countValues(m_trained) : 0);
}

uint64_t CostModel::overheadBytes() const {
    return m_isOnCpu ? cpuConstants.fixedBytes + scratchPerThread * at::get_num_threads() : gpuConstants.fixedBytes;
}

uint64_t CostModel::peakBytes(const Recipe& recipe) {
    uint64_t peak = 0;
    for (const MemoryPhase phase : memoryPhases)
        peak = std::max(peak, peakBytes(recipe, phase));
    return peak;
}

uint64_t CostModel::peakBytes(const Recipe& recipe, MemoryPhase phase) {
    const uint64_t gradients = sizeof(float) * countValues(m_trained);
    const auto withSlack = [&](uint64_t bytes, uint64_t persistentBytes = 0) {
        persistentBytes = std::min(persistentBytes, bytes);
        return persistentBytes + static_cast<uint64_t>((m_isOnCpu ? cpuConstants : gpuConstants).slack *
                                                       static_cast<double>(bytes - persistentBytes));
    };
    const uint64_t baseBytes = overheadBytes() + (m_isOnCpu ? m_textBytes * textEncodingsHeld(recipe) : 0);
    if (phase == MemoryPhase::Encoding)
        return baseBytes + weights(recipe).encodingBytes + withSlack(encodingPass(recipe).bytes);

    uint64_t bytes = baseBytes + weights(recipe).trainingBytes + stateBytes(recipe);
    if (phase == MemoryPhase::Sampling)
        return recipe.preview.everySteps == 0
                   ? bytes
                   : bytes + withSlack(samplingPass(recipe).bytes) + (m_workers > 1 ? gradients : 0);
    bytes += recipe.optimizer.spec().scratchCopies * gradients;
    if (recipe.loss.perceptual > 0)
        bytes += lpipsBytes + lpipsBytesPerPixel * settled(recipe.microBatch) * settled(recipe.resolution) *
                                  settled(recipe.resolution);
    // Beside the gradients, a GPU's update copies a part of the weights to measure their change.
    const uint64_t updating =
        m_isOnCpu ? 0 : gradients + std::min(gradients, sizeof(float) * Optimizer::valuesPerChunk);
    return bytes + withSlack(std::max(trainingPass(recipe).bytes, updating), gradients);
}

StepCost CostModel::stepCost(const Recipe& recipe) {
    const DeviceConstants& constants = m_isOnCpu ? cpuConstants : gpuConstants;
    const Work& work = trainingPass(recipe).work;
    const double passes =
        std::max(1.0, static_cast<double>(m_images) / static_cast<double>(settled(recipe.microBatch)));
    const double fetches = std::ceil(passes) * (recipe.memory.recompute.value() ? 3 : 2);
    const double convolutionShare = m_isOnCpu && recipe.precision == Precision::Fp32 ? winogradShare : 1;
    const double flops = passes * (work.matmuls + convolutionShare * work.convolutions);
    const double calls = std::ceil(passes) * work.operators * constants.operatorSeconds;

    const auto trained = static_cast<double>(countValues(m_trained));
    const double updateBytes = trained * (recipe.optimizer.spec().trafficBytesPerValue + (recipe.ema > 0 ? 12 : 0));
    const double trafficBytes = updateBytes + fetches * 16 * static_cast<double>(weights(recipe).quantisedValues);
    const double uploaded = fetches * static_cast<double>(weights(recipe).offloadedBytes) +
                            (recipe.ema > 0 && recipe.memory.emaOnHost.value() ? 12 * trained : 0);
    return {flops, calls, trafficBytes * constants.secondsPerByte + uploaded * constants.secondsPerUploaded,
            !m_isOnCpu};
}

} // namespace burnish
