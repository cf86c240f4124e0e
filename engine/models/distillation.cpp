#include "models/distillation.h"

#include "core/bare_letters.h"
#include "models/flow_family.h"

#include <nlohmann/json.hpp>

namespace burnish {
namespace {

std::optional<bool> isNamedTurbo(fs::path source, const std::vector<std::string>& baseStems) {
    if (source.parent_path().filename() == "snapshots") // In Hugging Face's cache.
        source = source.parent_path().parent_path();
    const std::string name = bareLetters(source.filename());
    const auto has = [&](const char* word) { return name.find(word) != std::string::npos; };
    if (has("turbo"))
        return !has("deturbo");
    const auto isNamed = [&](const std::string& stem) {
        return name.ends_with(stem) ||
               std::ranges::any_of(std::array{"safetensors", "bf16", "fp", "mxfp", "nvfp", "int", "q"},
                                   [&](const char* format) { return name.starts_with(stem + format); });
    };
    return has("base") || std::ranges::any_of(baseStems, isNamed) ? std::optional(false) : std::nullopt;
}

} // namespace

void settleDistillation(Pipeline& pipeline, const TurboNames& names, int64_t width) {
    ModelSettings& settings = pipeline.settings;
    if (!settings.distilled && settings.transformer.empty() && pipeline.index.values().contains(names.indexKey))
        settings.distilled = pipeline.index.flag(names.indexKey, false);
    if (!settings.distilled)
        settings.distilled =
            isNamedTurbo(settings.transformer.empty() ? settings.base : settings.transformer, names.baseStems);
    if (!settings.distilled && names.kinds == nullptr)
        settings.distilled = false;
    if (settings.distilled)
        pipeline.index = pipeline.index.with({{names.indexKey, *settings.distilled}});
    else if (width > widestMiniature)
        pipeline.unknownDistillation = unknownDistillationError(pipeline, names.kinds, 8);
}

} // namespace burnish
