#include "train/memory/cost_model.h"

#include "compute/block_swap.h"
#include "compute/gradient_checkpointing.h"
#include "compute/precision.h"
#include "compute/quantised.h"
#include "data/references.h"
#include "models/vae_tiling.h"
#include "sample/sampler.h"
#include "train/objective.h"
#include "train/optimizer_step.h"
#include "train/pass_graphs.h"

#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <ATen/core/grad_mode.h>
#include <numeric>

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
    double eightBitShare;      // An 8-bit matmul's time relative to one in 16 bits.
};

constexpr DeviceConstants cpuConstants{200 * mebibyte, 1.1, 2e-5, 5e-11, 0, 0.55};
constexpr DeviceConstants gpuConstants{900 * mebibyte, 1.2, 1.5e-5, 2e-12, 1e-10, 0.55};

constexpr uint64_t scratchPerThread = 12 * mebibyte;
constexpr double winogradShare = 0.45; // Winograd's time relative to direct convolution.
constexpr uint64_t lpipsBytes = 60 * mebibyte;
constexpr uint64_t lpipsBytesPerPixel = 3000; // VGG's activations, for the prediction and its target.

// The text's conditioning, with all else that an image of this size and its references add.
Conditioning metaConditioningOf(const Family& model, Conditioning conditioning, Size size,
                                const std::vector<Size>& references) {
    for (size_t index = 0; index < references.size(); ++index)
        conditioning[referenceKey(index)] = at::empty(model.info().latentShape(references[index]), at::kMeta);
    for (const auto& [name, tensor] : model.encodeCropInfo({.size = size}))
        conditioning[name] = tensor.to(at::kMeta);
    return conditioning;
}

Prompt longestTextOf(const Recipe& recipe) {
    std::string longest = recipe.largestExample.caption;
    for (const SamplePrompt& prompt : recipe.preview.prompts)
        if (prompt.text.size() > longest.size())
            longest = prompt.text;
    return {longest};
}

// With the largest references, where the text encoder reads them.
Prompt largestPromptOf(const Family& model, const Recipe& recipe) {
    Prompt prompt = longestTextOf(recipe);
    const int64_t side = settled(recipe.resolution);
    if (!model.info().textReadsReferences)
        return prompt;
    const auto areaOf = [](const std::vector<Size>& sizes) {
        return std::transform_reduce(sizes.begin(), sizes.end(), int64_t{0}, std::plus(), std::mem_fn(&Size::area));
    };
    const int64_t step = model.info().sizeMultiple;
    prompt.references = blankImages(std::ranges::max(largestReferences(recipe, {side, side}, step),
                                                     largestSampleReferences(recipe, step), {}, areaOf));
    return prompt;
}

// Text encodings held in RAM: for val_loss, the samples, this batch and the next.
uint64_t textEncodingsHeld(const Recipe& recipe) {
    const PreviewSettings& preview = recipe.preview;
    return (recipe.validate.everySteps > 0 ? recipe.validate.draws : 0) +
           (preview.everySteps > 0 ? preview.images + preview.promptCount() + 1 : 0) + 2 * recipe.imagesPerStep();
}

uint64_t frozenAdapterBytes(const LayerHandle& layer) {
    uint64_t bytes = 0;
    for (const FrozenAdapter& frozen : layer.frozenAdapters) {
        for (const auto& [suffix, part] : frozen.adapter.parts)
            bytes += part.nbytes();
        bytes += frozen.weightDifference.defined() ? frozen.weightDifference.nbytes() : 0;
    }
    return bytes;
}

// The values of the largest linear layer that is decoded from its file's codes for each pass.
int64_t largestPackedOf(const Family& model, Role role) {
    int64_t largest = 0;
    for (const auto& [name, layer] : model.layersOf(role))
        if (layer->isAdaptable() && layer->keepsFileCodesIn(BaseFormat::Stored))
            largest = std::max(largest, layer->weight.tensor.numel());
    return largest;
}

// Of the text encoders' layers that may stay in their files: all of them, and the largest.
std::pair<uint64_t, uint64_t> streamableBytesOf(const Recipe& recipe, const MetaModel& metaModel) {
    const WeightPlacements allStreamed = placementFor(recipe, metaModel, UINT64_MAX).whileEncoding;
    uint64_t total = 0;
    uint64_t largest = 0;
    for (const auto& [name, layer] : metaModel.model->layersOf(Role::TextEncoder)) {
        const uint64_t bytes = allStreamed.contains(name) ? layer->bytesIn(BaseFormat::Stored) : 0;
        total += bytes;
        largest = std::max(largest, bytes);
    }
    return {total, largest};
}

} // namespace

CostModel::CostModel(const Recipe& recipe, bool isOnCpu, int workers)
    : m_metaModel(recipe), m_isOnCpu(isOnCpu), m_images((recipe.imagesPerStep() + workers - 1) / workers) {
    const LayerTable denoiser = m_metaModel.model->layersOf(Role::Denoiser);
    for (const auto& [name, placement] : placementFor(recipe, m_metaModel).whileTraining)
        if (placement.precision != Precision::Auto)
            denoiser.at(name)->setPlacement({.precision = placement.precision});
    std::vector<TrainedGroup> groups;
    NamedTensors claimed; // Groups that take turns are counted together, and what they share once.
    for (const MatchedGroup& matched : m_metaModel.groups) {
        TrainedGroup& group = groups.emplace_back(TrainedGroup::of(matched, 0));
        std::erase_if(group.tensors, [&](const auto& entry) { return !claimed.insert(entry).second; });
    }
    for (const auto& [name, tensor] : claimed)
        tensor.set_requires_grad(true);
    m_trainedValues = countValues(claimed);
    m_trained = std::make_unique<TrainedParameters>(std::move(groups), recipe.precision, TrainedParameters::Layout());
    m_text = encodePrompt(*m_metaModel.model, {recipe.largestExample.caption}, recipe.precision);
    const Prompt longest = longestTextOf(recipe);
    m_prompt = longest.text == recipe.largestExample.caption
                   ? m_text
                   : encodePrompt(*m_metaModel.model, longest, recipe.precision);
}

const CostModel::Pass& CostModel::pass(MemoryPhase phase, const Shape& cacheKey,
                                       const std::function<void()>& runOnMeta) {
    const std::pair key(phase, cacheKey);
    if (!m_passes.contains(key)) {
        const MetaTrace trace(m_isOnCpu);
        runOnMeta();
        m_passes[key] = {trace.peakBytes(), trace.work(), GradientCheckpointing::blocksDone()};
    }
    return m_passes.at(key);
}

const CostModel::Pass& CostModel::trainingPass(const Recipe& recipe) {
    const Objective objective{.precision = recipe.precision,
                              .microBatch = std::min(m_images, settled(recipe.microBatch)),
                              .checkpointedBlocks = recipe.memory.checkpointedBlocks()};
    const int64_t side = settled(recipe.resolution);
    return pass(MemoryPhase::Step, {side, objective.microBatch, objective.checkpointedBlocks}, [&] {
        const Family& model = *m_metaModel.model;
        const at::Tensor blank = at::zeros(model.info().latentShape({side, side}));
        Example example{.latents = blank, .noise = blank, .caption = recipe.largestExample.caption};
        const std::vector<Size> references = largestReferences(recipe, {side, side}, model.info().sizeMultiple);
        for (const Size size : references)
            example.references.push_back(at::zeros(model.info().latentShape(size)));
        if (!m_metaModel.trains(Role::TextEncoder))
            example.text = m_text;
        else if (model.info().textReadsReferences)
            example.referenceImages = blankImages(references);
        if (objective.microBatch < m_images) // Accumulation keeps the gradients allocated.
            for (const TrainedParameters::Bucket& bucket : m_trained->buckets())
                bucket.parameters->gradients();

        const TrainedParameters::Staging staging(m_trained.get());
        const std::vector<Example> examples(objective.microBatch, example);
        at::Tensor loss = computeLosses(model, inputsOf(model, examples, objective), {}, objective).losses.sum();
        if (recipe.loss.perceptual > 0) {
            const GradientCheckpointing checkpointing(
                objective.checkpointedBlocks == GradientCheckpointing::allBlocks ? objective.checkpointedBlocks : 0);
            loss =
                loss + model.decodeLatents(loss + blank.to(at::kMeta).expand({objective.microBatch, -1, -1, -1})).sum();
        }
        if (loss.requires_grad())
            loss.backward();
        m_trained->flush();
        m_trained->clearGradients();
    });
}

const CostModel::Pass& CostModel::encodingPass(const Recipe& recipe) {
    const int64_t side = settled(recipe.resolution);
    return pass(MemoryPhase::Encoding, {side, encodingTileOf(recipe)}, [&] {
        const at::NoGradGuard noGradients;
        encodePrompt(*m_metaModel.model, largestPromptOf(*m_metaModel.model, recipe), recipe.precision);
        encodeInTiles(*m_metaModel.model, at::empty({1, 3, side, side}, at::kMeta), encodingTileOf(recipe));
    });
}

const CostModel::Pass& CostModel::referenceEncodingPass(const Recipe& recipe, Size size) {
    return pass(MemoryPhase::Encoding, {size.width, size.height, encodingTileOf(recipe)}, [&] {
        const at::NoGradGuard noGradients;
        encodeInTiles(*m_metaModel.model, at::empty({1, 3, size.height, size.width}, at::kMeta),
                      encodingTileOf(recipe));
    });
}

const CostModel::Pass& CostModel::samplingPass(const Recipe& recipe) {
    const Size size = recipe.preview.largestSize();
    return pass(MemoryPhase::Sampling, {size.area()}, [&] {
        const at::NoGradGuard noGradients;
        const Family& model = *m_metaModel.model;
        const Conditioning conditioning =
            metaConditioningOf(model, m_prompt, size, largestSampleReferences(recipe, model.info().sizeMultiple));
        const Autocast autocast(at::kMeta, recipe.precision);
        model.predictWithGuidance(at::empty(model.info().latentShape(size), at::kMeta), at::empty({1}, at::kMeta),
                                  conditioning, model.info().readsNegative ? conditioning : Conditioning(),
                                  recipe.preview.guidance);
    });
}

const CostModel::Pass& CostModel::decodingPass(const Recipe& recipe) {
    const Size size = recipe.preview.largestSize();
    return pass(MemoryPhase::Sampling, {size.area(), samplingTileOf(recipe)}, [&] {
        const at::NoGradGuard noGradients;
        const Family& model = *m_metaModel.model;
        if (m_metaModel.trains(Role::TextEncoder))
            encodePrompt(model, largestPromptOf(model, recipe), recipe.precision);
        for (const auto& [width, height] : largestSampleReferences(recipe, model.info().sizeMultiple))
            encodeInTiles(model, at::empty({1, 3, height, width}, at::kMeta), samplingTileOf(recipe));
        decodeSample(model, at::empty(model.info().latentShape(size), at::kMeta), recipe.precision,
                     samplingTileOf(recipe));
    });
}

uint64_t CostModel::bytesOnDevice(const LayerHandle& layer, WeightPlacement placement) const {
    if (layer.kind != LayerKind::Norm &&
        (placement.place == Place::File || (placement.place == Place::Host && !m_isOnCpu)))
        return 0;
    return layer.bytesIn(placement.format);
}

const CostModel::Weights& CostModel::weights(const Recipe& recipe) {
    const MemorySettings& memory = recipe.memory;
    const auto [entry, isNew] = m_weights.try_emplace({memory.unloadEncoders.value() ? 1 : 0,
                                                       static_cast<int64_t>(memory.base), settled(memory.offloadBlocks),
                                                       recipe.preview.everySteps, recipe.multipliesIn8Bits() ? 1 : 0});
    Weights& weights = entry->second;
    if (!isNew)
        return weights;
    const PlacementPlan plan = placementFor(recipe, m_metaModel);
    int64_t largestQuantised = 0;
    uint64_t largestOffloaded = 0;
    for (const auto& [name, layer] : m_metaModel.model->layers()) {
        const WeightPlacement placement = placementOf(plan.whileTraining, name);
        const bool isOfDenoiser = componentOf(name) == m_metaModel.model->pipeline().family->denoiser().name;
        weights.encodingBytes +=
            bytesOnDevice(*layer, placementOf(plan.whileEncoding, name)) + frozenAdapterBytes(*layer);
        weights.trainingBytes += bytesOnDevice(*layer, placement) + frozenAdapterBytes(*layer);
        if (isOfDenoiser)
            weights.denoiserBytes +=
                placement.multipliesIn8Bits ? layer->weight.tensor.numel() : layer->weight.tensor.nbytes();
        if (placement.place == Place::Host) {
            const uint64_t bytes = bytesOnDevice(*layer, {.format = placement.format});
            weights.offloadedBytes += bytes;
            largestOffloaded = std::max(largestOffloaded, bytes);
        }
        if (isOfDenoiser && layer->isQuantisedIn(placement.format)) {
            (placement.multipliesIn8Bits ? weights.eightBitValues : weights.dequantisedValues) +=
                layer->weight.tensor.numel();
            largestQuantised = std::max(largestQuantised, layer->weight.tensor.numel());
        }
        weights.trainingBytes += sizeof(float) * countValues(layer->addedTensors());
    }
    std::tie(weights.streamableBytes, weights.largestStreamable) = streamableBytesOf(recipe, m_metaModel);
    for (const TrainedParameters::Bucket& bucket : m_trained->buckets())
        if (const at::Tensor& staged = bucket.staged; staged.defined())
            weights.trainingBytes += staged.nbytes() * (staged.scalar_type() == at::kFloat ? 1 : 2);
    weights.encodingBytes +=
        c10::elementSize(typeOf(recipe.precision)) * largestPackedOf(*m_metaModel.model, Role::TextEncoder);
    // The largest layer, while it is dequantised or multiplied in 8 bits, and the swapped ones on their way.
    weights.trainingBytes += c10::elementSize(typeOf(recipe.precision)) * largestQuantised;
    if (recipe.multipliesIn8Bits())
        weights.trainingBytes += std::min(Quantised::sumsBytes, 4 * largestQuantised);
    if (!m_isOnCpu)
        weights.trainingBytes += 2 * largestOffloaded + BlockSwap::aheadBytesFor(weights.offloadedBytes);
    return weights;
}

uint64_t CostModel::stateBytes(const Recipe& recipe) {
    const auto [entry, isNew] = m_optimizerBytes.try_emplace(recipe.optimizer.kind);
    if (isNew)
        entry->second = optimizerBytes(recipe.optimizer, shapesOf(m_trained->tensors()));
    const bool emaOnDevice = recipe.ema > 0 && (m_isOnCpu || !recipe.memory.emaOnHost.value());
    return entry->second + (emaOnDevice ? sizeof(float) * m_trainedValues : 0);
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

uint64_t CostModel::withSlack(uint64_t bytes, uint64_t persistentBytes) const {
    persistentBytes = std::min(persistentBytes, bytes);
    return persistentBytes + static_cast<uint64_t>((m_isOnCpu ? cpuConstants : gpuConstants).slack *
                                                   static_cast<double>(bytes - persistentBytes));
}

uint64_t CostModel::baseBytes(const Recipe& recipe) const {
    return overheadBytes() + (m_isOnCpu ? sizeof(float) * countValues(m_text) * textEncodingsHeld(recipe) : 0);
}

uint64_t CostModel::unstreamedEncodingBytes(const Recipe& recipe) {
    return baseBytes(recipe) + weights(recipe).encodingBytes + withSlack(encodingPass(recipe).bytes);
}

// It leaves room for the layer that is being read, and a margin, since the forecast may be a little low.
uint64_t CostModel::streamedBytes(const Recipe& recipe) {
    const Weights& sizes = weights(recipe);
    const uint64_t bytes = unstreamedEncodingBytes(recipe);
    if (bytes <= m_encodingLimit || sizes.streamableBytes <= sizes.largestStreamable)
        return 0;
    const uint64_t margin = (m_encodingLimit - std::min(m_encodingLimit, overheadBytes())) / 25;
    return std::min(sizes.streamableBytes, bytes - m_encodingLimit + sizes.largestStreamable + margin);
}

uint64_t CostModel::peakBytes(const Recipe& recipe, MemoryPhase phase) {
    if (phase == MemoryPhase::Encoding) {
        const uint64_t streamed = streamedBytes(recipe);
        return unstreamedEncodingBytes(recipe) - streamed + (streamed > 0 ? weights(recipe).largestStreamable : 0);
    }
    const uint64_t gradients = sizeof(float) * m_trainedValues;
    uint64_t bytes = baseBytes(recipe) + weights(recipe).trainingBytes + stateBytes(recipe);
    if (phase == MemoryPhase::Sampling)
        return recipe.preview.everySteps == 0
                   ? bytes
                   : bytes + withSlack(std::max(samplingPass(recipe).bytes, decodingPass(recipe).bytes));
    bytes += recipe.optimizer.spec().scratchCopies * gradients;
    if (recipe.loss.perceptual > 0)
        bytes += lpipsBytes + lpipsBytesPerPixel * settled(recipe.microBatch) * settled(recipe.resolution) *
                                  settled(recipe.resolution);
    const uint64_t updating = gradients + updateScratchBytes(*m_trained, recipe.optimizer, m_isOnCpu);
    return bytes + withSlack(std::max(trainingPass(recipe).bytes, updating), gradients);
}

uint64_t CostModel::hostBytes(const Recipe& recipe) {
    return BlockSwap::hostBytesFor(weights(recipe).offloadedBytes);
}

// The graphs keep a copy of the text for each length that it may have.
uint64_t CostModel::graphBytes(const Recipe& recipe) {
    const Family& model = *m_metaModel.model;
    const auto lengths = std::min<uint64_t>(PassGraphs::mostGraphs,
                                            model.info().chunksFor(model.countTokens(recipe.largestExample.caption)));
    uint64_t textBytes = 0;
    for (const auto& [name, tensor] : m_text)
        textBytes += lengths * settled(recipe.microBatch) * tensor.nbytes();
    return withSlack(trainingPass(recipe).bytes) + sizeof(float) * m_trainedValues + textBytes;
}

int64_t CostModel::checkpointableBlocks(Recipe recipe) {
    recipe.memory.recompute = true;
    recipe.memory.recomputeBlocks = 0;
    return trainingPass(recipe).checkpointedBlocks;
}

// `fetches` is how often each frozen weight is used. Swapped ones are copied while others compute.
StepCost CostModel::costOf(const Work& work, double passes, double fetches, const Recipe& recipe) {
    const DeviceConstants& constants = m_isOnCpu ? cpuConstants : gpuConstants;
    const double convolutionShare = m_isOnCpu && recipe.precision == Precision::Fp32 ? winogradShare : 1;
    const auto dequantised = static_cast<double>(weights(recipe).dequantisedValues);
    const auto inEightBits = static_cast<double>(weights(recipe).eightBitValues);
    double flops = passes * (work.matmuls + convolutionShare * work.convolutions);
    double trafficBytes = fetches * dequantised * (1 + static_cast<double>(c10::elementSize(typeOf(recipe.precision))));
    double operators = work.operators + (dequantised + inEightBits > 0 ? work.frozen.operators : 0);
    if (inEightBits > 0) {
        const bool isEmulated = m_isOnCpu && !hasFastMatmul(at::kCPU, recipe.matmul);
        flops -= passes * work.frozen.flops * (1 - (isEmulated ? 8 : constants.eightBitShare));
        trafficBytes += passes * work.frozen.activationValues * 6;
        operators += work.frozen.operators;
    }
    if (!m_isOnCpu && fetches > passes) // The backward pass transposes each weight of 8 bits, in a slow copy.
        trafficBytes += std::ceil(passes) * inEightBits * 8;
    if (m_isOnCpu) // It repacks each weight for each product.
        trafficBytes += fetches * 2 * static_cast<double>(weights(recipe).denoiserBytes);
    return {flops, std::ceil(passes) * operators * constants.operatorSeconds,
            trafficBytes * constants.secondsPerByte +
                fetches * static_cast<double>(weights(recipe).offloadedBytes) * constants.secondsPerUploaded,
            !m_isOnCpu};
}

StepCost CostModel::stepCost(const Recipe& recipe) {
    const DeviceConstants& constants = m_isOnCpu ? cpuConstants : gpuConstants;
    const double passes =
        std::max(1.0, static_cast<double>(m_images) / static_cast<double>(settled(recipe.microBatch)));
    StepCost cost = costOf(trainingPass(recipe).work, passes,
                           std::ceil(passes) * (recipe.memory.recompute.value() ? 3 : 2), recipe);
    const auto trained = static_cast<double>(m_trainedValues);
    cost.memorySeconds +=
        trained * (recipe.optimizer.spec().trafficBytesPerValue + (recipe.ema > 0 ? 12 : 0)) * constants.secondsPerByte;
    if (recipe.ema > 0 && recipe.memory.emaOnHost.value())
        cost.memorySeconds += 12 * trained * constants.secondsPerUploaded;
    return cost;
}

OverheadCosts CostModel::overheadCosts(const Recipe& recipe) {
    const int64_t side = settled(recipe.resolution);
    const Pass& forward = pass(MemoryPhase::Step, {side}, [&] {
        const at::NoGradGuard noGradients;
        const Family& model = *m_metaModel.model;
        const Autocast autocast(at::kMeta, recipe.precision);
        model.predict(at::empty(model.info().latentShape({side, side}), at::kMeta), at::empty({1}, at::kMeta),
                      metaConditioningOf(model, m_text, {side, side},
                                         largestReferences(recipe, {side, side}, model.info().sizeMultiple)));
    });
    Recipe plain = recipe; // Only the denoiser is quantised.
    plain.matmul = Matmul::Plain;
    const auto steps = static_cast<double>(recipe.preview.steps);
    OverheadCosts costs{costOf(samplingPass(recipe).work, steps, steps, recipe), costOf(forward.work, 1, 1, recipe),
                        costOf(encodingPass(recipe).work, 1, 0, plain)};
    costs.sample.flops += costOf(decodingPass(recipe).work, 1, 0, plain).flops;
    for (const Size size : largestReferences(recipe, {side, side}, m_metaModel.model->info().sizeMultiple))
        costs.encoding.flops += costOf(referenceEncodingPass(recipe, size).work, 1, 0, plain).flops;
    if (recipe.precision != Precision::Fp32) // The VAE encodes in fp32.
        costs.encoding.flops *= 2;
    costs.encoding.memorySeconds += static_cast<double>(streamedBytes(recipe)) / diskBytesPerSecond;
    for (const auto& [name, layer] : m_metaModel.model->layers())
        costs.modelBytes += layer->stored ? layer->stored->storedBytes() : layer->weight.tensor.nbytes();
    return costs;
}

} // namespace burnish
