#include "interop/export_hints.h"

#include "core/text.h"

namespace burnish {
namespace {

void addClipSkipHint(ExportFormat format, const Pipeline& pipeline, std::vector<Notice>& hints) {
    using enum notices::Reader;
    const int64_t skip = pipeline.settings.clipSkip.value_or(1);
    const ExportHints& assumed = pipeline.family->exportHints;
    if (skip <= assumed.defaultClipSkip || !pipeline.family->uses("model.clip_skip"))
        return;
    if (format == ExportFormat::Torch || format == ExportFormat::Burn)
        hints.emplace_back(notices::ClipSkipNeeded{skip, Burnish});
    else if (isFolderFormat(format))
        hints.emplace_back(notices::ClipSkipNeeded{skip, Diffusers, skip - assumed.defaultClipSkip});
    else
        hints.emplace_back(notices::ClipSkipNeeded{skip, assumed.hasA1111ClipSkip ? ComfyAndA1111 : Comfy,
                                                   -skip - assumed.unusedClipLayers});
}

void addScheduleHint(ExportFormat format, const Family& model, bool isWhole, std::vector<Notice>& hints) {
    const Pipeline& pipeline = model.pipeline();
    if (model.info().prediction != Prediction::Velocity || (isWhole && format == ExportFormat::Diffusers))
        return;
    const bool hasZeroTerminalSnr = pipeline.scheduler.flag(zeroSnrKey, false);
    // Otherwise they know the base, or guess it.
    if (hasZeroTerminalSnr || (isWhole && !pipeline.family->exportHints.detectsVPrediction))
        hints.emplace_back(notices::VPredictionNeeded{!isSafetensorsFormat(format), hasZeroTerminalSnr});
}

} // namespace

std::vector<Notice> hintsFor(ExportFormat format, const Family& model, const WeightDelta& delta, bool isWhole) {
    if (model.pipeline().settings.base == starterModel && !isFolderFormat(format)) // No tool of that kind runs it.
        return {};
    std::vector<Notice> hints;
    addClipSkipHint(format, model.pipeline(), hints);
    addScheduleHint(format, model, isWhole, hints);
    if (model.info().maxTokens < std::min<int64_t>(256, model.info().tokensPerChunk))
        hints.emplace_back(notices::PaddingDiffers{model.info().maxTokens});
    if (isWhole || !isSafetensorsFormat(format))
        return hints;
    if (delta.hasDoraAlong(DoraAxis::Outputs))
        hints.emplace_back(notices::ExportCaveat::DoraAlongOutputs);
    if (format == ExportFormat::Kohya && delta.hasDoraAlong(DoraAxis::Inputs))
        hints.emplace_back(notices::ExportCaveat::DoraAlongInputs);
    if (delta.alphas.contains(concat(textEncoder2Name, ".text_projection")))
        hints.emplace_back(notices::ExportCaveat::TextProjectionAdapted);
    return hints;
}

} // namespace burnish
