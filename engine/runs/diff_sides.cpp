#include "runs/diff_sides.h"

#include "core/error.h"
#include "core/hub_cache.h"
#include "models/location.h"
#include "runs/file_report.h"

namespace burnish {
namespace {

std::string modelNamed(const std::string& given) {
    RecipeDraft draft;
    draft.addLiteral("model.base", given, "The model");
    return draft.model().base;
}

DiffSide openSide(const std::string& given, const Notify& notify) {
    if (given.empty())
        return {.base = {.base = ""}};
    const fs::path path = resolvePath(given);
    const bool isOurs = isRun(path) || isCheckpoint(path);
    if (const std::string name = modelNamed(given);
        !isOurs && (name == starterModel || (isHubId(name) && cachedModel(name)) || isModel(path)))
        return {.base = {.base = name}};
    if (!isOurs && isWeights(path))
        return {.file = path, .base = {.base = ""}};
    Checkpoint checkpoint = openCheckpoint(path, notify);
    const ModelSettings base = checkpoint.draft().model();
    return {.checkpoint = std::move(checkpoint), .base = base};
}

} // namespace

void DiffSides::useBase(const std::string& model) {
    a.base.base = b.base.base = modelNamed(model);
}

DiffSides openSides(const std::string& a, const std::string& b, const Notify& notify) {
    DiffSides sides{openSide(a, notify), openSide(b, notify)};
    if (!sides.a.isTuned() && !sides.b.isTuned() && (a.empty() || b.empty()))
        throw badInput("Neither side is a checkpoint.",
                       "Give two runs, checkpoints or models, or one and its base model.");
    for (auto [side, other] : {std::pair(&sides.b, &sides.a), std::pair(&sides.a, &sides.b)}) {
        if (side->checkpoint)
            continue;
        // A model is the other side's base. But beside another model, or as a single file beside a checkpoint whose own
        // base is still there, it is a fine-tune.
        if (!side->isTuned() && !side->base.base.empty()) {
            const std::string& theirs = other->base.base;
            const bool isAnotherFile = theirs != side->base.base && !isGone(theirs) && isFile(side->base.base);
            if (!theirs.empty() && (!other->isTuned() || isAnotherFile))
                side->file = requireModel(side->base.base);
            else
                other->base.base = side->base.base;
        }
        side->base = other->base;
    }
    return sides;
}

} // namespace burnish
