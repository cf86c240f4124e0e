#include "train/memory/out_of_memory_error.h"

#include "core/text.h"

namespace burnish {
namespace {

std::string roundedUp(uint64_t bytes) {
    const double mebibytes = std::ldexp(static_cast<double>(bytes), -20);
    return mebibytes < 1000 ? concat(10 * std::ceil(mebibytes / 10), " MiB")
                            : concat(std::ceil(mebibytes / 102.4) / 10, " GiB");
}

// Turns off every lossy saving that is left at `auto`.
Recipe withoutLossySavings(Recipe recipe) {
    if (recipe.memory.base == BaseFormat::Auto)
        recipe.memory.base = BaseFormat::Stored;
    if (recipe.memory.tileVae == Tiling::Auto)
        recipe.memory.tileVae = Tiling::Previews;
    if (recipe.optimizer.kind == nullptr)
        recipe.optimizer.kind = optimizers::adamW();
    return recipe;
}

// The changes to a recipe that would each make it fit.
std::vector<std::string> remediesFor(const Recipe& recipe, const MinBytes& minBytes, const Shortage& shortage) {
    const int64_t sizeMultiple = shortage.sizeMultiple;
    std::vector<std::string> remedies;
    const auto suggest = [&](const Recipe& other, const std::string& remedy) {
        const bool fits = minBytes(other) <= shortage.bytes;
        if (fits)
            remedies.push_back(remedy);
        return fits;
    };

    Recipe open = recipe;
    std::vector<std::string> opened;
    const auto tryAuto = [&](const char* key, auto& setting, const auto& automatic) {
        if (!remedies.empty() || setting == automatic)
            return;
        const uint64_t before = minBytes(open);
        setting = automatic;
        if (minBytes(open) < before)
            opened.emplace_back(key);
        suggest(open, concat("set `", join(opened, "` and `"), "` to `auto`"));
    };
    tryAuto("micro_batch", open.microBatch, AutoNumber());
    tryAuto("memory", open.memory, MemorySettings{.budgetBytes = recipe.memory.budgetBytes});
    if (recipe.optimizer.kind != optimizers::adafactor())
        tryAuto("optimizer.name", open.optimizer.kind, nullptr);
    if (Recipe other = recipe; remedies.empty() && !shortage.resumes) {
        other.optimizer.kind = optimizers::adafactor();
        suggest(other, "set `optimizer.name` to `adafactor`");
    }
    if (Recipe other = recipe; std::exchange(other.ema, 0) > 0)
        suggest(other, "set `ema` to 0");
    if (Recipe other = recipe; std::exchange(other.preview.everySteps, 0) > 0)
        suggest(other, "set `preview.every_steps` to 0");
    for (const int64_t quarters : {3, 2}) {
        Recipe other = recipe;
        const int64_t side =
            std::max(sizeMultiple, settled(recipe.resolution) * quarters / 4 / sizeMultiple * sizeMultiple);
        other.resolution = side;
        other.preview.size = std::min(side, settled(recipe.preview.size));
        if (suggest(other, concat("lower `resolution` to ", side)))
            break;
    }
    return remedies;
}

std::string describeShortfall(uint64_t bytes, const MemoryBudget& budget) {
    if (budget.isOnCpu)
        return concat("have ", roundedUp(bytes), " free");
    const std::string lacking = roundedUp(bytes - budget.bytes);
    return bytes > budget.bytes + budget.othersBytes
               ? concat("use a GPU with ", lacking, " more to spare")
               : concat("free ", lacking, " of the ", formatBytes(budget.othersBytes),
                        " that other programs hold of the GPU");
}

} // namespace

Error memoryShortageError(const Recipe& recipe, const MinBytes& minBytes, const Shortage& shortage) {
    const auto& [budget, bytes, sizeMultiple, resumes, textEncoderBytes, hostIsShort] = shortage;
    const uint64_t leanestBytes = minBytes(recipe);
    const uint64_t exact = minBytes(withoutLossySavings(recipe));
    std::vector<std::string> needs;
    if (leanestBytes > recipe.memory.budgetBytes.value_or(UINT64_MAX))
        needs.push_back("raise `memory.budget` to " + roundedUp(leanestBytes));
    if (leanestBytes > budget.bytes)
        needs.push_back(describeShortfall(leanestBytes, budget));
    std::vector<std::string> remedies = remediesFor(recipe, minBytes, shortage);
    remedies.insert(remedies.begin(), join(needs, " and "));
    if (hostIsShort)
        remedies.push_back(
            concat("free more RAM than the ", formatBytes(budget.hostBytes), " that block swap can have now"));
    const bool isForText = 2 * textEncoderBytes > leanestBytes;

    const char* limit = budget.isOnCpu ? "what is free is " : "what the GPU can spare is ";
    const bool isFullFineTune = std::ranges::count(recipe.groups, methods::full(), &Group::method) > 0;
    return badInput(
        concat("The run needs at least ", roundedUp(leanestBytes), " of memory, but ",
               bytes < budget.bytes ? "`memory.budget` is " : limit, formatBytes(bytes), ".",
               isForText ? concat(" The text encoders alone take ", formatBytes(textEncoderBytes),
                                  " while they encode the captions; one that is stored in fp32 takes half as much from "
                                  "an fp16 file.")
                         : ""),
        concat("To make it fit, ", join(remedies, ", or "), ".",
               roundedUp(exact) != roundedUp(leanestBytes)
                   ? concat(" Below ", roundedUp(exact), ", it takes savings that round weights, moments or latents.")
                   : "",
               isFullFineTune && leanestBytes > 1UL << 30U ? " A LoRA needs much less than a full fine-tune." : ""));
}

} // namespace burnish
