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

using Report = Sketcher::Report;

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

void Sketcher::load(const Report& report) {
    if (m_loaded)
        return;
    report(StageReached{"Loading the model"});
    for (const Role role : allRoles)
        m_model->load(role);
    m_loaded = true;
    for (const std::string& warning : m_model->warnings())
        report(NoticeGiven{warning});
}

void Sketcher::undoCheckpoint() {
    NamedTensors own;
    for (const auto& [name, layer] : m_model->trainableLayers()) {
        layer->adapter.reset();
        own.merge(layer->ownTensors());
    }
    for (const std::string& name : std::exchange(m_changed, {}))
        own.at(name).copy_(m_model->storedTensor(name));
}

void Sketcher::applyCheckpoint(const Checkpoint& checkpoint, const SampleRequest& request) {
    for (const auto& [name, tensor] : burnish::applyCheckpoint(
             checkpoint, m_model->trainableLayers(), request.averaged ? WeightsKind::Averaged : WeightsKind::Live)) {
        if (name.ends_with(upSuffix))
            tensor.mul_(request.strength);
        if (isAdapterTensor(name))
            continue;
        m_changed.push_back(name);
        if (request.strength != 1)
            tensor.lerp_(m_model->storedTensor(name).to(tensor.device()), 1 - request.strength);
    }
}

PictureFile Sketcher::draw(const SampleRequest& request, const Report& report) {
    RecipeDraft draft;
    std::optional<Checkpoint> checkpoint;
    if (!request.checkpoint.empty()) {
        checkpoint =
            openCheckpoint(request.checkpoint, [&](const std::string& message) { report(NoticeGiven{message}); });
        draft = checkpoint->draft();
    } else if (request.averaged || request.strength != 1) {
        throw badInput(concat(request.averaged ? "--ema" : "--strength", " needs a checkpoint."),
                       "Give one with --checkpoint.");
    }
    if (!request.model.empty())
        draft.addLiteral("model.base", request.model, "--model");
    else if (const std::string base = draft.model().base; base != starterModel && !isFolder(base))
        throw badInput(concat("The checkpoint's base model is no longer at ", base, "."),
                       "Give its new place with --model.");

    const DeviceChoice choice = chooseDevice(request.device);
    report(DeviceChosen{choice.name, choice.reason});
    if (!m_model || m_settings != draft.model() || m_model->device() != choice.device) {
        *this = {}; // Two models might not fit.
        m_settings = draft.model();
        m_model = openModel(m_settings, choice.device);
    }
    const SampleSettings settings = settingsFor(request, draft.resolve(m_model->facts().preset), *m_model,
                                                checkpoint ? learntSize(request, *checkpoint) : std::nullopt);
    load(report);
    try {
        undoCheckpoint();
        if (checkpoint)
            applyCheckpoint(*checkpoint, request);
    } catch (...) {
        *this = {}; // Nothing says which tensors were changed.
        throw;
    }
    if (checkpoint)
        compareBases(*checkpoint, *m_model, !request.model.empty(), report);

    PictureFile drawn{.text = settings.asText(), .size = settings.size};
    drawn.picture = drawPicture(*m_model, settings, [&](std::string_view, int64_t done) {
        report(StageReached{"Sampling", std::min(done, settings.steps - 1), settings.steps});
    });
    if (request.strength != 1)
        drawn.text["strength"] = toText(request.strength);
    return drawn;
}

void sampleToFile(const SampleRequest& request, const Report& report) {
    const fs::path out = resolvePath(request.out);
    prepareOutput(out);
    const PictureFile drawn = Sketcher().draw(request, report);
    writePng(out, drawn.picture, drawn.text);
}

} // namespace burnish
