#include "core/error.h"
#include "core/hub_cache.h"
#include "models/model_location.h"
#include "runs/diff.h"
#include "runs/weights_report.h"

namespace burnish {
namespace {

std::string resolveModelName(const std::string& given) {
    RecipeDraft draft;
    draft.addLiteral("model.base", given, "The model");
    return draft.model().base;
}

DiffSide openSide(const std::string& given, const Notify& notify) {
    if (given.empty())
        return {.base = {.base = ""}};
    const fs::path path = resolvePath(given);
    const bool isRunOrCheckpoint = isRun(path) || isCheckpoint(path);
    if (const std::string name = resolveModelName(given);
        !isRunOrCheckpoint && (name == starterModel || (isHubId(name) && cachedModel(name)) || isModel(path)))
        return {.base = {.base = name}};
    if (!isRunOrCheckpoint && isWeights(path))
        return {.file = path, .base = {.base = ""}};
    Checkpoint checkpoint = openCheckpoint(path, notify);
    const ModelSettings base = checkpoint.draft().model();
    return {.checkpoint = std::move(checkpoint), .base = base};
}

} // namespace

void DiffSides::useBase(const std::string& model) {
    a.base.base = b.base.base = resolveModelName(model);
}

DiffSides openSides(const std::string& a, const std::string& b, const Notify& notify) {
    DiffSides sides{openSide(a, notify), openSide(b, notify)};
    if (!sides.a.isFineTune() && !sides.b.isFineTune() && (a.empty() || b.empty()))
        throw badInput("Neither side is a checkpoint.",
                       "Give two runs, checkpoints or models, or one and its base model.");
    for (auto [side, other] : {std::pair(&sides.b, &sides.a), std::pair(&sides.a, &sides.b)}) {
        if (side->checkpoint)
            continue;
        // A model is the other side's base. But beside another model, or as a single file beside a checkpoint whose own
        // base is still there, it is a fine-tune.
        if (!side->isFineTune() && !side->base.base.empty()) {
            const std::string& otherBase = other->base.base;
            const bool isAnotherFile = otherBase != side->base.base && !isGone(otherBase) && isFile(side->base.base);
            if (!otherBase.empty() && (!other->isFineTune() || isAnotherFile))
                side->file = requireModel(side->base.base);
            else
                other->base.base = side->base.base;
        }
        side->base = other->base;
    }
    return sides;
}

} // namespace burnish
