#include "interop/export_hints.h"

#include "core/text.h"

namespace burnish {
namespace {

std::string clipSkipHint(ExportFormat format, const Pipeline& pipeline) {
    const int64_t skip = pipeline.settings.clipSkip.value_or(1);
    const ExportHints& hints = pipeline.family->exportHints;
    if (skip <= hints.defaultClipSkip || !pipeline.family->uses("model.clip_skip"))
        return "";
    const std::string fact = concat("It needs clip skip ", skip, ", which other tools must be told");
    if (format == ExportFormat::Torch || format == ExportFormat::Burn)
        return concat(fact, ". So must Burnish, with `--set model.clip_skip=", skip, "`.");
    if (isFolderFormat(format))
        return concat(fact, ": in diffusers, `clip_skip=", skip - hints.defaultClipSkip, "`.");
    return concat(fact, ": in ComfyUI, CLIP Set Last Layer at ", -skip - hints.unusedClipLayers,
                  hints.hasA1111ClipSkip ? concat(", and in A1111, Clip skip ", skip, ".")
                                         : ". A1111 has no such setting for this family.");
}

std::string scheduleHint(ExportFormat format, const Family& model, bool isWhole) {
    const Pipeline& pipeline = model.pipeline();
    if (model.facts().prediction != Prediction::Velocity || (isWhole && format == ExportFormat::Diffusers))
        return "";
    const bool hasZeroTerminalSnr = pipeline.scheduler.flag(zeroSnrKey, false);
    if (!hasZeroTerminalSnr &&
        (!isWhole || pipeline.family->exportHints.detectsVPrediction)) // They know the base, or guess it.
        return "";
    const std::string fact = concat("It predicts v", hasZeroTerminalSnr ? " with zero terminal SNR" : "",
                                    ", which other tools must be told");
    if (!isSafetensorsFormat(format))
        return concat(fact, ": in diffusers, give the scheduler `prediction_type=\"v_prediction\"`",
                      hasZeroTerminalSnr ? ", `rescale_betas_zero_snr=True` and `timestep_spacing=\"trailing\"`."
                                         : ".");
    return concat(fact, ": in ComfyUI, ModelSamplingDiscrete with v_prediction", hasZeroTerminalSnr ? " and zsnr" : "",
                  ", and in A1111, a v-prediction .yaml beside the model",
                  hasZeroTerminalSnr ? " and the noise schedule Zero Terminal SNR." : ".");
}

std::string paddingHint(const ModelFacts& facts) {
    if (facts.maxTokens >= 256)
        return "";
    return concat(
        "This model pads each text to ", facts.maxTokens,
        " tokens, and other tools to more, which changes the image. In diffusers, give that as `max_sequence_length`.");
}

} // namespace

std::vector<std::string> hintsFor(ExportFormat format, const Family& model, const WeightDelta& delta, bool isWhole) {
    if (model.pipeline().settings.base == starterModel && !isFolderFormat(format)) // No tool of that kind runs it.
        return {};
    std::vector hints{clipSkipHint(format, model.pipeline()), scheduleHint(format, model, isWhole),
                      paddingHint(model.facts())};
    std::erase(hints, "");
    if (isWhole || !isSafetensorsFormat(format))
        return hints;
    if (delta.hasDoraAlong(DoraAxis::Outputs))
        hints.emplace_back("This DoRA lies along the outputs, which only LyCORIS applies rightly. For ComfyUI and "
                           "A1111, export it as `comfy`.");
    if (format == ExportFormat::Kohya && delta.hasDoraAlong(DoraAxis::Inputs))
        hints.emplace_back("This DoRA lies along the inputs, which LyCORIS must be told with `wd_on_output=False`.");
    if (delta.alphas.contains(concat(secondTextName, ".text_projection")))
        hints.emplace_back("A1111 cannot adapt `text_projection`. For it, export with --merge.");
    return hints;
}

} // namespace burnish
