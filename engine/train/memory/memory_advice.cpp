#include "train/memory/memory_advice.h"

#include "core/text.h"

namespace burnish {
namespace {

std::string roundedUp(uint64_t bytes) {
    const double mebibytes = std::ldexp(static_cast<double>(bytes), -20);
    return mebibytes < 1000 ? concat(10 * std::ceil(mebibytes / 10), " MiB")
                            : concat(std::ceil(mebibytes / 102.4) / 10, " GiB");
}

// With none of the savings that change the numbers, unless the recipe asks for it.
Recipe keptExact(Recipe recipe) {
    if (recipe.memory.base == BaseFormat::Auto)
        recipe.memory.base = BaseFormat::Stored;
    if (recipe.memory.tileVae == Tiling::Auto)
        recipe.memory.tileVae = Tiling::Previews;
    if (recipe.optimizer.kind == nullptr)
        recipe.optimizer.kind = optimizers::adamW();
    return recipe;
}

// The changes to a recipe that would each make it fit.
std::vector<std::string> waysToFit(const Recipe& recipe, const MinBytes& minBytes, const Shortage& shortage) {
    const int64_t sideStep = shortage.sideStep;
    std::vector<std::string> ways;
    const auto suggest = [&](const Recipe& other, const std::string& way) {
        const bool fits = minBytes(other) <= shortage.bytes;
        if (fits)
            ways.push_back(way);
        return fits;
    };

    Recipe open = recipe;
    std::vector<std::string> opened;
    const auto openToo = [&](const char* key, auto& setting, const auto& automatic) {
        if (!ways.empty() || setting == automatic)
            return;
        const uint64_t before = minBytes(open);
        setting = automatic;
        if (minBytes(open) < before)
            opened.emplace_back(key);
        suggest(open, concat("set `", join(opened, "` and `"), "` to `auto`"));
    };
    openToo("micro_batch", open.microBatch, AutoNumber());
    openToo("memory", open.memory, MemorySettings{.budgetBytes = recipe.memory.budgetBytes});
    if (recipe.optimizer.kind != optimizers::adafactor())
        openToo("optimizer.name", open.optimizer.kind, nullptr);
    if (Recipe other = recipe; ways.empty() && !shortage.resumes) {
        other.optimizer.kind = optimizers::adafactor();
        suggest(other, "set `optimizer.name` to `adafactor`");
    }
    if (Recipe other = recipe; std::exchange(other.ema, 0) > 0)
        suggest(other, "set `ema` to 0");
    if (Recipe other = recipe; std::exchange(other.preview.everySteps, 0) > 0)
        suggest(other, "set `preview.every_steps` to 0");
    for (const int64_t quarters : {3, 2}) {
        Recipe other = recipe;
        const int64_t side = std::max(sideStep, settled(recipe.resolution) * quarters / 4 / sideStep * sideStep);
        other.resolution = side;
        other.preview.size = std::min(side, settled(recipe.preview.size));
        if (suggest(other, concat("lower `resolution` to ", side)))
            break;
    }
    return ways;
}

std::string wayToHave(uint64_t bytes, const MemoryBudget& budget) {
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
    const auto& [budget, bytes, sideStep, resumes, textEncoderBytes, hostIsShort] = shortage;
    const uint64_t least = minBytes(recipe);
    const uint64_t exact = minBytes(keptExact(recipe));
    std::vector<std::string> needs;
    if (least > recipe.memory.budgetBytes.value_or(UINT64_MAX))
        needs.push_back("raise `memory.budget` to " + roundedUp(least));
    if (least > budget.bytes)
        needs.push_back(wayToHave(least, budget));
    std::vector<std::string> ways = waysToFit(recipe, minBytes, shortage);
    ways.insert(ways.begin(), join(needs, " and "));
    if (hostIsShort)
        ways.push_back(
            concat("free more RAM than the ", formatBytes(budget.hostBytes), " that block swap can have now"));
    const bool isForText = 2 * textEncoderBytes > least;

    const char* limit = budget.isOnCpu ? "what is free is " : "what the GPU can spare is ";
    const bool isFullFineTune = std::ranges::count(recipe.groups, methods::full(), &Group::method) > 0;
    return badInput(
        concat("The run needs at least ", roundedUp(least), " of memory, but ",
               bytes < budget.bytes ? "`memory.budget` is " : limit, formatBytes(bytes), ".",
               isForText ? concat(" The text encoders alone take ", formatBytes(textEncoderBytes),
                                  " while they encode the captions; one that is stored in fp32 takes half as much from "
                                  "an fp16 file.")
                         : ""),
        concat("To make it fit, ", join(ways, ", or "), ".",
               exact > least
                   ? concat(" Below ", roundedUp(exact), ", it takes savings that round weights, moments or latents.")
                   : "",
               isFullFineTune && least > 1UL << 30U ? " A LoRA needs much less than a full fine-tune." : ""));
}

} // namespace burnish
