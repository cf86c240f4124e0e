#include "session/inference_session.h"

#include "compute/determinism.h"
#include "compute/device.h"
#include "compute/device_lease.h"
#include "compute/fused/proof.h"
#include "compute/precision.h"
#include "core/text.h"
#include "data/image_file.h"
#include "data/references.h"
#include "models/files/delta_reader.h"
#include "models/files/metadata_settings.h"
#include "models/frozen_adapters.h"
#include "models/prediction_check.h"
#include "models/vae_tiling.h"
#include "recipe/recipe_draft.h"
#include "runs/base_model.h"
#include "runs/saved_state.h"
#include "sample/sampler.h"
#include "sample/training_samples.h"
#include "train/memory/memory_plan.h"

namespace burnish {
namespace {

using Report = InferenceSession::Report;

void prepareOutput(const fs::path& out) {
    if (isFolder(out) || asciiLower(out.extension()) != ".png")
        throw badInput(concat("--out ", out, " is not the name of a PNG file."), "Give a name that ends in .png.");
    createFolder(out.parent_path());
}

// The sample size of the first training image that has the prompt as its caption.
std::optional<Size> trainedSize(const SampleRequest& request, const Checkpoint& checkpoint) {
    const auto run = RunFolder::containing(checkpoint.folder);
    if (!run || request.width || request.height || !request.references.empty())
        return std::nullopt;
    const Recipe recipe = checkpoint.manifest.draft().resolveStored();
    for (const Dataset dataset = run->readData(); const DatasetImage& image : dataset.images)
        if (image.caption() == request.prompt)
            return recipe.preview.sizeOf(captionPrompt(recipe, image));
    return std::nullopt;
}

// An edit without a prompt takes the instruction that its run was given.
const std::string& promptFor(const SampleRequest& request, const Recipe& recipe) {
    return request.prompt.empty() && !request.references.empty() && recipe.teachesEditing()
               ? recipe.data.front().caption
               : request.prompt;
}

// With the trigger words of the checkpoint's run in place of `[trigger]`.
TrainingSample withTriggerOf(const std::optional<Checkpoint>& checkpoint, const std::string& prompt) {
    if (!checkpoint || findPlaceholder(prompt).empty())
        return {{prompt}};
    const auto run = RunFolder::containing(checkpoint->folder);
    return ownSample({prompt}, checkpoint->manifest.draft().resolveStored(), run ? run->readData() : Dataset());
}

void addRequestText(PngText& text, const SampleRequest& request, const TrainingSample& filled) {
    if (filled.quotesDataset)
        text["prompt"] = request.prompt;
    if (request.strength != 1)
        text["strength"] = toText(request.strength);
}

// On a GPU, `auto` is the recipe's precision, to match the run's samples. On the CPU it is the fastest.
Precision precisionFor(const SampleRequest& request, const Recipe& recipe, const Family& model) {
    const at::Device device = model.device();
    requirePrecision(device, request.precision);
    if (request.precision != Precision::Auto)
        return request.precision;
    const bool followsRecipe =
        !device.is_cpu() && recipe.precision != Precision::Auto && hasPrecision(device, recipe.precision);
    return followsRecipe ? recipe.precision : bestPrecision(device, model.info().resolution);
}

// Its deleter returns the cached memory to the system.
std::shared_ptr<Family> openForSampling(const ModelSettings& settings, at::Device device) {
    return {openModel(settings, device).release(), [device](const Family* model) {
                delete model;
                trimArena();
                releaseCachedMemory(device);
            }};
}

std::vector<Image> referencesFor(const SampleRequest& request, const Recipe& recipe, const ModelInfo& info) {
    if (const std::optional<Error> refusal =
            refusalOfReferences(request.references.size(), info.maxReferences, "The sample", recipe.model.base))
        throw Error(*refusal);
    std::vector<Image> references;
    references.reserve(request.references.size());
    for (const fs::path& file : request.references)
        references.push_back(readReference(resolvePath(file), info.sizeMultiple, info.transparency));
    return references;
}

// A side that is not given keeps the reference's aspect ratio.
Size sizeLike(Size reference, const SampleRequest& request, int64_t step) {
    const auto follow = [&](const std::optional<int64_t>& given, int64_t otherSide, int64_t side) {
        const int64_t steps = (2 * given.value_or(otherSide) * side + otherSide * step) / (2 * otherSide * step);
        return step * std::clamp<int64_t>(steps, 1, maxImageSide / step);
    };
    return {request.width.value_or(follow(request.height, reference.height, reference.width)),
            request.height.value_or(follow(request.width, reference.width, reference.height))};
}

SampleSettings settingsFor(const SampleRequest& request, const Recipe& recipe, const Family& model,
                           std::optional<Size> trained) {
    if (!request.steps || !request.guidance)
        requireKnownDistillation(model.pipeline());
    const int64_t side = recipe.preview.size.value_or(model.info().resolution);
    SampleSettings settings{
        .prompt = request.prompt,
        .negative = request.negative.value_or(recipe.preview.negative),
        .sampler = request.sampler.value_or(recipe.preview.sampler),
        .steps = request.steps.value_or(recipe.preview.steps),
        .guidance = request.guidance.value_or(recipe.preview.guidance),
        .seed = request.seed,
        .size = trained.value_or(Size{request.width.value_or(side), request.height.value_or(side)}),
        .precision = recipe.precision,
        .tileSide = samplingTileOf(recipe),
        .references = referencesFor(request, recipe, model.info()),
    };
    if (!settings.references.empty())
        settings.size = sizeLike(settings.references.front().size, request, model.info().sizeMultiple);
    model.info().requireSide(settings.size.width, "--width");
    model.info().requireSide(settings.size.height, "--height");
    // Refuses a bad sampler before the weights are read.
    model.schedule().plan(settings.sampler, settings.steps, settings.size);
    return settings;
}

void warnAboutPrompts(const SampleSettings& settings, const Recipe& recipe, const Family& model, const Notify& notify) {
    const ModelInfo& info = model.info();
    if (!info.readsText && !settings.prompt.empty())
        notify(notices::SettingHasNoEffect{notices::Ineffective::Prompt});
    if (!info.readsNegative && !settings.negative.empty())
        notify(notices::SettingHasNoEffect{notices::Ineffective::NegativePrompt});
    if (model.countTokens(settings.prompt) > info.maxTokens)
        notify(notices::PromptTruncated{info.maxTokens});
    if (recipe.teachesEditing() && settings.references.empty())
        notify(notices::NoReferenceGiven());
}

// As in training, a weight to which an adapter is added keeps all its bits.
void castFrozenWeights(const Family& model, Precision precision) {
    for (const auto& [name, layer] : model.layersOf(Role::Denoiser)) {
        if (!layer->isAdaptable() || layer->placement.place == Place::File)
            continue;
        const bool isMerged = layer->adapter && layer->adapter->method() != methods::lora();
        layer->setPlacement({.place = layer->placement.place, .precision = isMerged ? Precision::Auto : precision});
    }
}

std::vector<WeightDelta> deltasFor(const SampleRequest& request, const std::optional<Checkpoint>& checkpoint,
                                   const TensorFile& lora, const Family& model, const Notify& notify) {
    const WeightsKind kind = request.useEma ? WeightsKind::Ema : WeightsKind::Live;
    std::vector<WeightDelta> deltas;
    if (checkpoint)
        deltas.push_back(weightDeltaOf(*checkpoint, kind));
    if (!request.lora.empty())
        deltas.push_back(readDelta(lora, checkpoint ? WeightsKind::Live : kind, &model, notify));
    return deltas;
}

} // namespace

void InferenceSession::load(const Recipe& recipe, const std::vector<WeightDelta>& deltas, const DeviceChoice& choice,
                            const Report& report) {
    if (m_loaded)
        return;
    report(StageReached{"Loading the model"});
    if (const std::string problem = proveFusedKernels(choice.device); !problem.empty())
        report(NoticeGiven{notices::FastPathFailed{notices::FastPath::FusedKernels, problem}});
    loadForInference(*m_model, recipe, deltas, choice);
    m_loaded = true;
    for (const Notice& warning : m_model->warnings())
        report(NoticeGiven{warning});
}

void InferenceSession::undoDeltas() {
    const LayerTable layers = m_model->trainableLayers();
    NamedTensors own;
    for (const auto& [name, layer] : layers) {
        layer->adapter.reset();
        layer->embeddings.clear();
        own.merge(layer->ownTensors());
    }
    for (const std::string& name : std::exchange(m_changed, {})) {
        own.at(name).copy_(m_model->storedTensor(name));
        layers.at(layerOf(name))->castBias.reset();
    }
}

void InferenceSession::apply(const WeightDelta& delta, double strength) {
    const LayerTable layers = m_model->trainableLayers();
    for (const auto& [name, layer] : layers) {
        if (layer->adapter && delta.alphas.contains(name)) { // A layer holds one adapter, so merge the first.
            layer->unfreeze().at(name + ".weight").add_(layer->adapterDelta());
            m_changed.push_back(name + ".weight");
        }
    }
    WeightDelta rest = delta;
    for (const std::string& name : std::set(m_changed.begin(), m_changed.end())) {
        if (delta.differences.contains(name)) { // It adds to what the first changed.
            const at::Tensor tensor = layers.at(layerOf(name))->ownTensors().at(name);
            tensor.add_(delta.differences.at(name).read().to(tensor.device()), strength);
            rest.tensors.erase(name);
        }
    }
    for (const auto& [name, tensor] : rest.applyTo(layers)) {
        if (isAdapterTensor(name))
            layers.at(layerOf(name))->adapter.value().strength = strength;
        if (isAddedTensor(name))
            continue;
        m_changed.push_back(name);
        if (strength != 1)
            tensor.lerp_(m_model->storedTensor(name).to(tensor.device()), 1 - strength);
    }
}

ImageFile InferenceSession::generate(const SampleRequest& request, const Report& report) {
    try {
        return generateWithOpenModel(request, report);
    } catch (const PredictionTypeMismatch& other) {
        if (m_model->pipeline().knowsPrediction)
            throw;
        ModelSettings measured = m_settings;
        measured.prediction = other.shown;
        report(NoticeGiven{notices::PredictionMeasured{measured.base, other.shown == Prediction::Velocity}});
        m_model = openForSampling(measured, m_model->device());
        m_loaded = false;
        m_changed.clear();
    }
    return generateWithOpenModel(request, report);
}

ImageFile InferenceSession::generateWithOpenModel(const SampleRequest& request, const Report& report) {
    const Notify notify = [&](const Notice& notice) { report(NoticeGiven{notice}); };
    const DeviceChoice choice = chooseDevice(request.device);
    RecipeDraft draft;
    std::optional<Checkpoint> checkpoint;
    if (!request.checkpoint.empty()) {
        checkpoint = openCheckpoint(request.checkpoint, notify);
        draft = checkpoint->draft();
    } else if (request.lora.empty() && (request.useEma || request.strength != 1)) {
        throw badInput(concat(request.useEma ? "--ema" : "--strength", " needs a checkpoint."),
                       "Give one with --checkpoint, or a file with --lora.");
    }
    const TensorFile lora = request.lora.empty() ? TensorFile() : openWeights(resolvePath(request.lora));
    if (!request.model.empty())
        draft.addLiteral("model.base", request.model, "--model");
    else
        requireBaseExists(draft.model().base);
    for (const std::string& assignment : request.assignments)
        draft.addAssignment(assignment);
    const StageProgress onProgress = [&](const std::string& stage, int64_t done, int64_t total) {
        report(StageReached{stage, done, total});
    };
    fetchMissing(draft.model(), notify, onProgress);
    if (!checkpoint && !request.lora.empty())
        draft = withMetadataSettings(draft, lora.path);

    report(DeviceChosen{choice.name, choice.reason});
    if (!m_model || m_settings != draft.model() || m_model->device() != choice.device) {
        *this = {}; // Two models might not fit.
        m_settings = draft.model();
        m_model = openForSampling(m_settings, choice.device);
    }
    Recipe recipe = draft.resolve(m_model->info().preset);
    recipe.precision = precisionFor(request, recipe, *m_model);
    const DeviceLease lease(choice.device, DeviceLease::Holder::Sample,
                            {isDeterministic(choice.device, recipe), recipe.tf32});
    SampleSettings settings =
        settingsFor(request, recipe, *m_model, checkpoint ? trainedSize(request, *checkpoint) : std::nullopt);
    const TrainingSample filled = withTriggerOf(checkpoint, promptFor(request, recipe));
    settings.prompt = filled.prompt.text;
    const std::vector<WeightDelta> deltas = deltasFor(request, checkpoint, lora, *m_model, notify);
    warnAboutPrompts(settings, recipe, *m_model, notify);
    if (settings.tileSide > 0 && checkpoint)
        notify(notices::DecodedInTiles());
    fetchFrozenAdapters(recipe.model, AdapterUse::Previews, notify, onProgress);
    load(recipe, deltas, choice, report);
    std::ranges::for_each(attachFrozenAdapters(*m_model, recipe.model.adapters, AdapterUse::Previews, recipe.precision),
                          notify);
    try {
        undoDeltas();
        for (const WeightDelta& delta : deltas)
            apply(delta, request.strength);
        castFrozenWeights(*m_model, recipe.precision);
    } catch (...) {
        *this = {}; // The weights are half modified, so drop the model.
        throw;
    }
    if (checkpoint)
        compareBases(*checkpoint, m_model->fingerprints(), !request.model.empty() || !request.assignments.empty(),
                     notify);
    if (!m_predictionChecked && (!checkpoint || checkpoint->manifest.isImported())) {
        requirePredictionFits(*m_model, recipe.precision);
        m_predictionChecked = true;
    }

    ImageFile generated{.text = settings.asText(), .size = settings.size};
    generated.image = generateImage(*m_model, settings, [&](std::string_view, int64_t done) {
        report(StageReached{"Sampling", std::min(done, settings.steps - 1), settings.steps});
    });
    addRequestText(generated.text, request, filled);
    return generated;
}

void sampleToFile(const SampleRequest& request, const Report& report) {
    const fs::path out = resolvePath(request.out);
    prepareOutput(out);
    for (const fs::path& reference : request.references)
        if (std::error_code ignored; fs::equivalent(resolvePath(reference), out, ignored))
            throw badInput(concat("--out ", out, " would replace the reference."), "Give the result another name.");
    const ImageFile generated = InferenceSession().generate(request, report);
    writePng(out, generated.image, generated.text);
}

} // namespace burnish
