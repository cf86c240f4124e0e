#include "session/merge_job.h"

#include "core/text.h"
#include "interop/export_delta.h"
#include "interop/imported_groups.h"
#include "interop/merge.h"
#include "models/files/delta_reader.h"
#include "models/files/metadata_settings.h"
#include "models/files/weights_source.h"
#include "models/model_location.h"
#include "recipe/recipe_writer.h"
#include "runs/notes.h"
#include "train/sanity_checks.h"

#include <numeric>
#include <ranges>

namespace burnish {
namespace {

using enum MergeOp;

struct Source {
    std::optional<Checkpoint> checkpoint;
    fs::path file; // Used if there is no checkpoint.
};

std::vector<Source> openSources(const MergeRequest& request, const Notify& notify) {
    const bool takesAll = request.kind == Average && request.sources.size() == 1;
    const int64_t fromEachRun = request.last > 0 || !takesAll ? std::max<int64_t>(1, request.last) : maxSteps;
    std::vector<Source> sources;
    for (const std::string& given : request.sources) {
        const fs::path path = resolvePath(given);
        if (!isRun(path) && !isCheckpoint(path)) {
            sources.push_back({.file = path});
            continue;
        }
        sources.push_back({openCheckpoint(path, notify)});
        if (!isRun(path))
            continue;
        int64_t wanted = fromEachRun - 1;
        const int64_t newest = sources.back().checkpoint.value().manifest.step;
        const auto folders = RunFolder{path}.checkpoints();
        for (const auto& [step, folder] : folders | std::views::reverse)
            if (step < newest && wanted-- > 0)
                sources.push_back({openCheckpoint(folder, notify)});
    }
    return sources;
}

std::vector<double> weightsFor(const MergeRequest& request, size_t sources) {
    if (request.kind == Average && sources < 2)
        throw badInput("There is only one checkpoint, so there is nothing to average.",
                       "Give several, or a run that has saved several.");
    std::vector<double> weights = request.weights.empty() ? std::vector(sources, 1.0) : request.weights;
    if (weights.size() != sources)
        throw badInput(concat("--weights gives ", counted(std::ssize(weights), "weight"), " for ",
                              counted(static_cast<int64_t>(sources), "source"), "."),
                       "Give one for each, in their order.");
    if (std::ranges::any_of(weights, [&](double weight) {
            return !std::isnormal(weight) || std::abs(weight) > 100 || (request.kind == Average && weight < 0);
        }))
        throw badInput("A weight is no number, 0, beyond 100, or negative in an average.",
                       "Give each a weight such as 0.5, or leave that source out.");
    const double total = request.kind == Average ? std::accumulate(weights.begin(), weights.end(), 0.0) : 1;
    for (double& weight : weights)
        weight /= total;
    return weights;
}

// The recipe of the first checkpoint, if there is one.
RecipeDraft draftFor(const MergeRequest& request, const std::vector<Source>& sources, const Notify& notify,
                     const StageProgress& onProgress) {
    const auto firstCheckpoint =
        std::ranges::find_if(sources, [](const Source& source) { return source.checkpoint.has_value(); });
    RecipeDraft draft;
    if (firstCheckpoint != sources.end()) {
        draft = firstCheckpoint->checkpoint.value().draft();
        draft.addAssignment("memory=auto");
    } else if (request.model.empty()) {
        throw badInput(concat(sources.front().file, " is not a run of Burnish's, so its base model is unknown."),
                       "Give the model that it was trained on with --model.");
    }
    if (!request.model.empty())
        draft.addLiteral("model.base", request.model, "--model");
    requireBaseExists(draft.model().base);
    fetchMissing(draft.model(), notify, onProgress);
    return firstCheckpoint != sources.end() ? draft : withMetadataSettings(draft, sources.front().file);
}

WeightDelta readSourceDelta(const Source& source, const MergeRequest& request, const Family& model,
                            const Notify& notify) {
    const WeightsKind kind = request.useEma ? WeightsKind::Ema : WeightsKind::Live;
    WeightDelta delta = source.checkpoint ? weightDeltaOf(*source.checkpoint, kind)
                                          : readDelta(openWeights(source.file), kind, &model, notify);
    delta.requireFits(model.metaLayers());
    if (source.checkpoint)
        compareBases(*source.checkpoint, model.fingerprints(), !request.model.empty(), notify);
    if (request.kind == Resize && delta.alphas.empty() && delta.differences.empty())
        throw badInput(concat(delta.source, " holds no adapter to resize."),
                       "To make one from a model's own weights, use `extract`.");
    if (request.kind == Extract && delta.isAdaptersOnly())
        throw badInput(concat(delta.source, " holds only adapters, so there is nothing to extract."),
                       "To lower their rank, use `resize`.");
    return delta;
}

bool areOfOneRun(const std::vector<Source>& sources) {
    return std::ranges::all_of(sources, [&](const Source& source) {
        return source.checkpoint &&
               source.checkpoint->manifest.runId == sources.front().checkpoint.value().manifest.runId;
    });
}

// The checkpoints of one run may lie so close that averaging their LoRA factors is as good as averaging their deltas.
MergeResult mergeSources(const MergeRequest& request, bool isOneRun, const std::vector<WeightedDelta>& deltas,
                         const Family& model, const StageProgress& onProgress) {
    constexpr double minKeptShare = 0.99;
    MergeOptions options{request.rank, request.kind == Average, request.kind == Extract,
                         request.kind == Average && request.rank == 0 && isOneRun};
    MergeResult first = mergeDeltas(deltas, options, model, onProgress);
    if (!std::exchange(options.averagesParts, false) || first.totalRetained().share() >= minKeptShare)
        return first;
    MergeResult byDeltas = mergeDeltas(deltas, options, model, onProgress);
    return byDeltas.totalRetained().share() > first.totalRetained().share() ? std::move(byDeltas) : std::move(first);
}

MergeOutcome reportOnMerge(const MergeResult& merged) {
    MergeOutcome report;
    const RetainedNorm all = merged.totalRetained();
    for (const auto& [name, kept] : merged.kept) {
        if (!std::isfinite(kept.totalSquares))
            throw badInput(concat("The change to `", name, "` is not finite."),
                           "`burnish inspect` shows which source is at fault.");
        if (kept.share() < report.minKept && std::ranges::count(merged.leftOut, name) == 0) {
            report.minKept = kept.share();
            report.minKeptLayer = layerOf(name);
        }
    }
    if (merged.delta.tensors.empty() || (all.totalSquares == 0 && !merged.kept.empty()))
        throw badInput("The result would change nothing in the base model.",
                       "Check the sources, their weights and the base.");
    report.kept = all.share();
    report.summary = concat("It keeps ", formatShare(report.kept), " of the change, by its norm.");
    if (!merged.leftOut.empty())
        report.summary += concat(" That counts the loss of ", counted(std::ssize(merged.leftOut), "changed tensor"),
                                 " that no adapter can hold, such as `", merged.leftOut.front(), "`.");
    if (report.minKept < 0.9995)
        report.summary += concat(" The layer that keeps least is `", report.minKeptLayer, "`, with ",
                                 formatShare(report.minKept), ".");
    if (report.minKept < 0.99 && merged.delta.methodOf(report.minKeptLayer) == methods::lora())
        report.summary += concat(" It is a LoRA of rank ", merged.delta.rankOf(report.minKeptLayer),
                                 " there, and a higher rank would keep more.");
    return report;
}

std::string describeOrigin(MergeOp kind, const std::vector<Source>& sources, double kept) {
    std::vector<std::string> names;
    for (const auto& [checkpoint, file] : sources) {
        const auto run = checkpoint ? RunFolder::containing(checkpoint->folder) : std::nullopt;
        names.push_back(run && checkpoint ? concat(run->root.filename(), " step ", checkpoint->manifest.step)
                                          : concat((checkpoint ? checkpoint->folder : file).filename()));
    }
    return concat(std::array{"Averaged", "Merged", "Resized", "Extracted"}.at(static_cast<size_t>(kind)), ", keeping ",
                  formatShare(kept), ", from ", join(names, ", "));
}

// Gives the run groups that would continue training the delta.
void makeRun(LockedRun& locked, const WeightDelta& delta, Recipe recipe, const Family& model, const Notify& notify) {
    const ImportedState state{.state = {.weights = delta.tensors}, .adapters = delta.groupsOn(model.metaLayers())};
    const double firstRate = recipe.groups.front().learningRate;
    recipe.groups = groupsFor(state, model.metaLayers(), recipe.groups);
    if (recipe.optimizer.spec().findsLearningRate)
        for (Group& group : recipe.groups)
            group.learningRate = firstRate;
    recipe.schedule.warmup = recipe.schedule.warmup.value_or(0);
    adopt(locked, state, recipe, model, notify);
}

} // namespace

MergeOutcome runMerge(const MergeRequest& request, const Notify& notify, const StageProgress& onProgress) {
    if (request.sources.empty())
        throw badInput("There is nothing to start from.", "Give a checkpoint a weight other than 0.");
    if (request.out.empty())
        throw badInput("The result has no name.", "Name a new folder for a run, or a .safetensors file.");
    if (std::ranges::count(std::array{".ckpt", ".pt", ".pth", ".bin"}, request.out.extension()) > 0)
        throw badInput(concat(request.out, " is not the name of a .safetensors file or of a folder."),
                       "Name one of those, and export it to any other format afterwards.");
    if (request.rank == 0 && (request.kind == Resize || request.kind == Extract))
        throw badInput("The result needs a rank.", "Give one such as 16.");
    const std::vector<Source> sources = openSources(request, notify);
    const std::vector<double> weights = weightsFor(request, sources.size());
    const RecipeDraft draft = draftFor(request, sources, notify, onProgress);
    const std::unique_ptr<Family> model = openModel(draft.model(), at::kMeta);
    const Recipe recipe = settleRecipe(draft, *model);

    const ExportTarget target{.path = resolvePath(request.out), .overwrites = request.overwrite};
    std::optional<LockedRun> locked;
    if (target.path.extension() == ".safetensors") {
        for (const Source& source : sources)
            target.requireUsable(
                {requireModel(recipe.model.base), source.checkpoint ? source.checkpoint->folder : source.file});
    } else {
        requireKnownPreset(draft, *model);
        locked.emplace(target.path, LockedRun::Kind::New);
    }

    loadComponents(*model, "Reading the base model", onProgress);
    std::vector<WeightedDelta> deltas;
    deltas.reserve(sources.size());
    for (const Source& source : sources)
        deltas.push_back({readSourceDelta(source, request, *model, notify), weights[deltas.size()]});
    const MergeResult merged = mergeSources(request, areOfOneRun(sources), deltas, *model, onProgress);
    MergeOutcome report = reportOnMerge(merged);

    onProgress("Writing the result", 0, 0);
    if (locked)
        makeRun(*locked, merged.delta, recipe, *model, notify);
    else if (merged.delta.fitsLoraFile())
        exportAdapters(target, merged.delta, *model, {target.path.stem(), recipe}, notify);
    else
        throw badInput("The result holds some of the model's own weights, which a LoRA's file cannot.",
                       "Name a new folder for a run, and export that.");
    if (locked)
        writeNotes(locked->folder().checkpoint(0), {.text = describeOrigin(request.kind, sources, report.kept)});
    report.summary = concat("Wrote ", locked ? "the run " : "", target.path, " from ",
                            counted(std::ssize(sources), "source"), ". ", report.summary);
    return report;
}

} // namespace burnish
