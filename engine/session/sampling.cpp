#include "session/sampling.h"

#include "compute/device.h"
#include "core/text.h"
#include "data/picture_file.h"
#include "recipe/draft.h"
#include "runs/saved_state.h"
#include "sample/sampler.h"
#include "train/previews.h"

namespace burnish {
namespace {

using Report = std::function<void(const Event&)>;

void prepareOutput(const fs::path& out) {
    if (isFolder(out) || asciiLower(out.extension()) != ".png")
        throw badInput(concat("--out ", out, " is not the name of a PNG file."), "Give a name that ends in .png.");
    createFolder(out.parent_path());
}

std::optional<Size> learntSize(const SampleRequest& request, const Checkpoint& checkpoint) {
    const auto run = RunFolder::around(checkpoint.folder);
    if (!run || request.width || request.height)
        return std::nullopt;
    return previewSize(checkpoint.manifest.draft().resolveStored(), run->readData(), request.prompt);
}

SampleSettings settingsFor(const SampleRequest& request, const Recipe& recipe, const Family& model,
                           std::optional<Size> learnt) {
    const int64_t side = recipe.preview.size.value_or(model.facts().resolution);
    SampleSettings settings{
        .prompt = request.prompt,
        .negative = request.negative.value_or(recipe.preview.negative),
        .sampler = request.sampler.value_or(recipe.preview.sampler),
        .steps = request.steps.value_or(recipe.preview.steps),
        .guidance = request.guidance.value_or(recipe.preview.guidance),
        .seed = request.seed,
        .size = learnt.value_or(Size{request.width.value_or(side), request.height.value_or(side)}),
        .precision = request.precision,
    };
    model.facts().requireSide(settings.size.width, "--width");
    model.facts().requireSide(settings.size.height, "--height");
    model.schedule().plan(settings.sampler, settings.steps); // Refuses a bad sampler before the weights are read.
    return settings;
}

// Another base is allowed when it was asked for, since adapters are often tried on related models.
void compareBases(const Checkpoint& checkpoint, const Family& model, bool askedFor, const Report& report) {
    const std::string component = differingComponent(checkpoint.manifest.baseFingerprints, model.fingerprints());
    if (component.empty())
        return;
    const std::string problem =
        concat("The model's ", component, " is not the one that ", checkpoint.folder, " was trained on.");
    if (!askedFor)
        throw badInput(problem, "Give the original with --model, or name this one there to use it all the same.");
    report(NoticeGiven{problem});
}

} // namespace

void sampleToFile(const SampleRequest& request, const Report& report) {
    const fs::path out = resolvePath(request.out);
    prepareOutput(out);
    RecipeDraft draft;
    std::optional<Checkpoint> checkpoint;
    if (!request.checkpoint.empty()) {
        checkpoint =
            openCheckpoint(request.checkpoint, [&](const std::string& message) { report(NoticeGiven{message}); });
        draft = checkpoint->draft();
    } else if (request.averaged) {
        throw badInput("--ema needs a checkpoint.", "Give one with --checkpoint.");
    }
    if (!request.model.empty())
        draft.addLiteral("model.base", request.model, "--model");
    else if (const std::string base = draft.model().base; base != starterModel && !isFolder(base))
        throw badInput(concat("The checkpoint's base model is no longer at ", base, "."),
                       "Give its new place with --model.");

    const DeviceChoice choice = chooseDevice(request.device);
    report(DeviceChosen{choice.name, choice.reason});
    const auto model = openModel(draft.model(), choice.device);
    const SampleSettings settings = settingsFor(request, draft.resolve(model->facts().preset), *model,
                                                checkpoint ? learntSize(request, *checkpoint) : std::nullopt);

    report(StageReached{"Loading the model"});
    for (const Role role : allRoles)
        model->load(role);
    for (const std::string& warning : model->warnings())
        report(NoticeGiven{warning});
    if (checkpoint) {
        applyCheckpoint(*checkpoint, model->trainableLayers(),
                        request.averaged ? WeightsKind::Averaged : WeightsKind::Live);
        compareBases(*checkpoint, *model, !request.model.empty(), report);
    }
    const Picture picture = drawPicture(*model, settings, [&](std::string_view, int64_t done) {
        report(StageReached{"Sampling", std::min(done, settings.steps - 1), settings.steps});
    });
    writePng(out, picture, settings.asText());
}

} // namespace burnish
