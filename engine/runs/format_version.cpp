#include "runs/format_version.h"

#include "core/installation.h"
#include "core/text.h"
#include "formats/json_file.h"
#include "runs/manifest.h"

#include <ranges>

namespace burnish {
namespace {

// Empty if the file is missing or damaged, which is for its own reader to report.
std::optional<bool> isNewer(const fs::path& file) {
    try {
        return statesNewerFormat(readJsonObject(file));
    } catch (const Error&) {
        return std::nullopt;
    }
}

bool isValidRecipe(const nlohmann::json& recipe) {
    try {
        Manifest{.recipe = recipe.dump()}.draft().resolveStored();
        return true;
    } catch (const Error&) {
        return false;
    }
}

} // namespace

NewerFormat::NewerFormat(const fs::path& runOrCheckpoint)
    : Error(badInput(concat(runOrCheckpoint, " is in a format that a newer Burnish wrote."),
                     concat("Update Burnish to open it; this is version ", version(), "."))) {}

bool statesNewerFormat(const nlohmann::json& json) {
    if (const auto format = json.find("format"); format != json.end() && format->is_number() && *format > runFormat)
        return true;
    const auto writer = json.find("burnish");
    return writer != json.end() && writer->is_string() && naturallyBefore(version(), writer->get<std::string>()) &&
           json.contains("recipe") && !isValidRecipe(json.at("recipe"));
}

bool isFromNewerBurnish(const RunFolder& run) {
    if (isNewer(run.record()).value_or(false))
        return true;
    const auto checkpoints = run.checkpoints();
    for (const auto& [step, folder] : checkpoints | std::views::reverse)
        if (const std::optional<bool> newer = isNewer(folder / manifestName))
            return *newer;
    return false;
}

void requireKnownFormat(const RunFolder& run) {
    if (isFromNewerBurnish(run))
        throw NewerFormat(run.root);
}

void requireKnownFormat(const fs::path& checkpoint) {
    if (isNewer(checkpoint / manifestName).value_or(false))
        throw NewerFormat(checkpoint);
}

} // namespace burnish
