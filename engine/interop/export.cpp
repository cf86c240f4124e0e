#include "interop/export.h"

#include "core/hub_cache.h"
#include "core/text.h"
#include "families/sd1/sd_burn_npy_folder.h"
#include "formats/torch_file.h"
#include "interop/cover_image.h"
#include "interop/export_delta.h"
#include "interop/export_hints.h"
#include "models/files/base_skeleton.h"
#include "models/files/delta_reader.h"
#include "models/files/diffusers_folder.h"
#include "models/files/embedding_files.h"
#include "models/files/metadata_settings.h"
#include "models/files/single_file.h"
#include "models/model_location.h"
#include "runs/saved_state.h"

namespace burnish {
namespace {

using enum ExportFormat;

// What is exported, before any weight is read.
struct Source {
    std::optional<Checkpoint> checkpoint;
    fs::path file; // Another tool's fine-tune.
    bool isModel = false;
    Provenance provenance;
    fs::path skeleton; // Set if it stands in for a base model that is not on this machine.
};

std::string titleOf(const fs::path& checkpoint) {
    const auto run = RunFolder::containing(checkpoint);
    return run ? run->name() : checkpoint.filename().string();
}

fs::path skeletonFor(const Checkpoint& checkpoint, const ExportRequest& request, const ModelSettings& settings) {
    const auto run = RunFolder::containing(checkpoint.folder);
    const auto isAbsent = [](const std::string& name) { return isHubId(name) ? !isFetched(name) : isGone(name); };
    if (!run || !isSkeleton(run->baseFolder()) || !request.model.empty() || !request.assignments.empty() ||
        std::ranges::none_of(settings.sources(), isAbsent))
        return {};
    const bool needsWeights = request.merge || request.format == SingleFile || request.format == Burn ||
                              !checkpoint.manifest.adaptersOnly ||
                              (request.format == Comfy && weightDeltaOf(checkpoint).hasDoraAlong(DoraAxis::Outputs));
    return needsWeights ? fs::path() : run->baseFolder();
}

std::unique_ptr<Family> openBase(const Source& source, const ModelSettings& settings) {
    if (source.skeleton.empty())
        return openModel(settings, at::kMeta);
    const Pipeline skeleton = readSkeleton(source.skeleton, settings);
    return skeleton.family->open(skeleton, settings, at::kMeta);
}

Source openSource(const ExportRequest& request, const Notify& notify, const StageProgress& onProgress) {
    const fs::path path = resolvePath(request.source);
    Source source{.provenance = {.title = path.stem()}};
    RecipeDraft draft;
    if (isRun(path) || isCheckpoint(path)) {
        const Checkpoint& checkpoint = source.checkpoint.emplace(openCheckpoint(path, notify));
        draft = checkpoint.draft();
        source.provenance = Provenance::of(titleOf(checkpoint.folder), checkpoint.manifest);
    } else if (!request.model.empty() || isWeightsFolder(path) || (isFile(path) && !isModel(path))) {
        if (request.model.empty())
            throw badInput(concat(path, " is not a whole model."),
                           "Give the model that it was trained on with --model.");
        source.file = path;
        const TensorFile file = openWeights(path);
        if (const auto trigger = file.metadata.find("modelspec.trigger_phrase"); trigger != file.metadata.end()) {
            draft.addData({path});
            draft.addLiteral("data.0.trigger", trigger->second, path);
        }
    } else {
        draft.addLiteral("model.base", request.source, "The model");
        source.isModel = true;
        source.file = request.useEma ? requireModel(draft.model().base) : fs::path();
    }
    if (!request.model.empty())
        draft.addLiteral("model.base", request.model, "--model");
    for (const std::string& assignment : request.assignments)
        draft.addAssignment(assignment);
    if (source.checkpoint)
        source.skeleton = skeletonFor(*source.checkpoint, request, draft.model());
    if (source.skeleton.empty()) {
        if (source.checkpoint && request.model.empty())
            requireBaseExists(draft.model().base);
        fetchMissing(draft.model(), notify, onProgress);
    }
    source.provenance.recipe = (source.file.empty() ? draft : withMetadataSettings(draft, source.file)).resolveStored();
    return source;
}

WeightDelta readSourceDelta(const Source& source, const Family& model, bool useEma, const Notify& notify) {
    const WeightsKind kind = useEma ? WeightsKind::Ema : WeightsKind::Live;
    WeightDelta delta;
    if (source.checkpoint)
        delta = weightDeltaOf(*source.checkpoint, kind);
    else if (!source.file.empty())
        delta = readDelta(openWeights(source.file), kind, &model, notify);
    delta.requireFits(model.metaLayers());
    return delta;
}

// Whether the base goes into the export too.
bool exportsWholeModel(const ExportRequest& request, const Source& source, const WeightDelta& delta) {
    const ExportFormat format = request.format;
    if ((format == Comfy || format == Kohya) && !request.merge && delta.fitsLoraFile())
        return false;
    if (format == Peft && !request.merge && !delta.differences.empty())
        throw badInput(concat(delta.source, " changes whole tensors such as `", delta.differences.begin()->first,
                              "`, which PEFT's format cannot hold."),
                       "Export it as `comfy` or `kohya`, or as `diffusers` with --merge.");
    if (format == Kohya || format == Peft) {
        if (request.merge || !delta.isAdaptersOnly())
            throw badInput(concat("This format holds only adapters, ", request.merge
                                                                           ? "so nothing can be merged in it."
                                                                           : "and these are a model's own weights."),
                           "For a whole model, export it as `comfy`, `single-file` or `diffusers`.");
        return false;
    }
    return request.merge || source.isModel || format == SingleFile || format == Burn ||
           (format != Torch && !delta.isAdaptersOnly());
}

// Wraps lazy tensors so that reading one casts it to the requested precision and reports progress.
class PrecisionConverter {
public:
    PrecisionConverter(const ExportRequest& request, StageProgress onProgress)
        : m_precision(request.precision == Precision::Auto && request.format == Comfy ? Precision::Fp16
                                                                                      : request.precision),
          m_onProgress(std::move(onProgress)) {
        if (request.format == Burn && m_precision != Precision::Auto && m_precision != Precision::Fp32)
            throw badInput("The `burn` format is always in fp32.", "Leave out the precision.");
    }

    void convert(LazyTensors& tensors, bool avoidsFp16 = false) {
        static const std::map<Precision, at::ScalarType> types{
            {Precision::Fp32, at::kFloat}, {Precision::Fp16, at::kHalf}, {Precision::Bf16, at::kBFloat16}};
        for (auto& [name, tensor] : tensors) {
            if (types.contains(m_precision) && mayBeRounded(name) && (!avoidsFp16 || m_precision != Precision::Fp16))
                tensor = tensor.as(types.at(m_precision));
            ++m_total;
            tensor.read = [this, read = tensor.read] {
                m_onProgress("Writing tensors", std::min(m_done++, m_total), m_total);
                return read();
            };
        }
    }

private:
    Precision m_precision;
    StageProgress m_onProgress;
    int64_t m_done = 0;
    int64_t m_total = 0;
};

// Reads every weight, and keeps none.
void checkBase(Family& model, const Source& source, const ExportRequest& request, const Notify& notify,
               const StageProgress& onProgress) {
    loadComponents(model, "Checking the base model", onProgress);
    std::ranges::for_each(model.warnings(), notify);
    if (source.checkpoint)
        compareBases(*source.checkpoint, model.fingerprints(), !request.model.empty() || !request.assignments.empty(),
                     notify);
}

// ComfyUI's users keep such a denoiser in a file of its own, and have the other components already.
bool isDenoiserAlone(ExportFormat format, const Family& model, const WeightDelta& delta) {
    const FamilySpec& family = *model.pipeline().family;
    const auto isInside = [&](const auto& each) {
        return model.pipeline().spec(componentOf(each.first)).isInDenoiserFile();
    };
    return format == Comfy && family.hasSplitFiles() && std::ranges::all_of(delta.tensors, isInside);
}

Pipeline applyDelta(Pipeline pipeline, const WeightDelta& delta, PrecisionConverter& converter) {
    for (auto& [component, part] : pipeline.parts) {
        WeightFiles files = part.open();
        for (auto& [path, tensor] : files.tensors)
            tensor = delta.applyToTensor(concat(component, ".", path), tensor);
        converter.convert(files.tensors, pipeline.spec(component).overflowsFp16);
        part.open = [files] { return files; };
    }
    return pipeline;
}

void requireFitsWhole(ExportFormat format, const Family& model) {
    requireKnownDistillation(model.pipeline());
    if (format == Burn)
        requireFitsBurnTree(model.pipeline());
    if (format == Comfy || format == SingleFile)
        requireFitsSingleFile(model.pipeline());
}

void writeWhole(const fs::path& path, ExportFormat format, const Pipeline& pipeline, const Metadata& metadata) {
    if (format == Diffusers) {
        writeDiffusersFolder(path, pipeline, metadata);
    } else if (format == Burn) {
        writeBurnTree(path, pipeline);
    } else if (format == Torch) {
        LazyTensors tensors;
        for (const auto& [name, part] : pipeline.parts)
            tensors.merge(prefixed(name + ".", part.open().tensors));
        writeTorchFile(path, tensors);
    } else {
        writeSingleFile(path, pipeline, metadata);
    }
}

std::vector<fs::path> inputsOf(const Source& source, const Pipeline& base) {
    std::vector<fs::path> inputs;
    if (source.skeleton.empty())
        std::ranges::transform(base.settings.sources(), std::back_inserter(inputs), requireModel);
    if (source.checkpoint || !source.file.empty())
        inputs.push_back(source.checkpoint ? source.checkpoint->folder : source.file);
    return inputs;
}

} // namespace

const std::map<std::string, ExportFormat>& exportFormats() {
    static const std::map<std::string, ExportFormat> formats{
        {"comfy", Comfy}, {"kohya", Kohya}, {"peft", Peft}, {"diffusers", Diffusers}, {"single-file", SingleFile},
        {"burn", Burn},   {"torch", Torch}};
    return formats;
}

bool isFolderFormat(ExportFormat format) {
    return format == Peft || format == Diffusers || format == Burn;
}

bool isSafetensorsFormat(ExportFormat format) {
    return !isFolderFormat(format) && format != Torch;
}

std::string exportTo(const ExportRequest& request, const Notify& notify, const StageProgress& onProgress) {
    if (request.out.empty())
        throw badInput("The export has no name.", "Name the file or folder to write.");
    const ExportFormat format = request.format;
    const ExportTarget target{resolvePath(request.out), isFolderFormat(format), request.overwrite};
    PrecisionConverter converter(request, onProgress);
    Source source = openSource(request, notify, onProgress);
    const ModelSettings& settings = source.provenance.recipe.model;
    const bool mayBeWhole = source.isModel || request.merge || format == SingleFile;
    const auto model = openBase(source, mayBeWhole ? withMeasuredPrediction(settings, notify, onProgress) : settings);
    target.requireUsable(inputsOf(source, model->pipeline()));
    const CoverImage cover(request, source.checkpoint);
    if (isSafetensorsFormat(format) && target.path.extension() != ".safetensors")
        notify(notices::ExportCaveat::OtherExtension);
    WeightDelta delta = readSourceDelta(source, *model, request.useEma, notify);

    const bool whole = exportsWholeModel(request, source, delta);
    if (whole || isSafetensorsFormat(format)) // The others hold their embeddings inside.
        for (const auto& [token, embedding] : embeddingsByToken(delta.tensors))
            target.forEmbedding(token).requireUsable({});
    std::vector<Notice>& hints = source.provenance.hints;
    if (!whole && format == Comfy && delta.hasDoraAlong(DoraAxis::Outputs))
        checkBase(*model, source, request, notify, onProgress);
    if (whole)
        hints = hintsFor(format, *model, delta, true);
    else
        prepareDelta(format, delta, *model, hints, onProgress);
    std::ranges::for_each(hints, notify);
    if (!whole) {
        converter.convert(delta.differences);
        converter.convert(delta.tensors);
        writeDelta(target, format, delta, *model, source.provenance, notify);
        cover.write();
        return concat("Wrote ",
                      delta.fitsLoraFile() ? join(delta.describeAdditions(), " and ")
                                           : counted(std::ssize(delta.tensors), "trained tensor"),
                      " to ", target.path, ".");
    }
    requireFitsWhole(format, *model);
    checkBase(*model, source, request, notify, onProgress);
    const bool isAlone = isDenoiserAlone(format, *model, delta);
    Pipeline base = model->pipeline();
    const std::string& denoiser = base.family->denoiser().name;
    std::erase_if(base.parts,
                  [&](const auto& each) { return isAlone && !model->pipeline().spec(each.first).isInDenoiserFile(); });
    const Pipeline pipeline = applyDelta(std::move(base), delta, converter);
    const Metadata metadata = describeExport(source.provenance, *model, nullptr);
    target.fill([&](const fs::path& path) { writeWhole(path, format, pipeline, metadata); },
                [&] { writeEmbeddingsBeside(target, delta, metadata, notify); });
    cover.write();
    return concat("Wrote the whole ", isAlone ? denoiser : "model",
                  delta.alphas.empty() ? "" : ", with its adapters merged in,", " to ", target.path, ".");
}

} // namespace burnish
