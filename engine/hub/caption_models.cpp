#include "hub/caption_models.h"

#include "hub/local_models.h"
#include "hub/model_download.h"

namespace burnish {
namespace {

std::vector<CaptionModel> publishedCaptionModels() {
    using enum CaptionModelKind;
    constexpr uint64_t megabyte = CatalogueModel::megabyte;
    std::vector<CaptionModel> models{{"Qwen/Qwen3-VL-4B-Instruct", "Qwen3-VL 4B", Qwen3Vl, 8890 * megabyte},
                                     {"Qwen/Qwen3-VL-2B-Instruct", "Qwen3-VL 2B", Qwen3Vl, 4270 * megabyte},
                                     {"Qwen/Qwen3-VL-8B-Instruct", "Qwen3-VL 8B", Qwen3Vl, 17540 * megabyte},
                                     {smolVlmId, "SmolVLM 500M", SmolVlm, 1020 * megabyte},
                                     {"HuggingFaceTB/SmolVLM-256M-Instruct", "SmolVLM 256M", SmolVlm, 518 * megabyte},
                                     {taggerId, "WD tagger v3", Tagger, 379 * megabyte}};
    for (CaptionModel& model : models) {
        model.licence = licenceOf("apache-2.0").name;
        model.isPresent = isFetched(model.source);
    }
    return models;
}

} // namespace

bool CaptionModel::suits(const Hardware& hardware) const {
    return kind != CaptionModelKind::Qwen3Vl ||
           (hardware.hasGpu && bytes + captionWorkingBytes <= hardware.memoryBytes);
}

std::vector<CaptionModel> listCaptionModels(const Hardware& hardware, const std::vector<fs::path>& encoders) {
    std::vector<CaptionModel> models;
    for (const fs::path& encoder : encoders)
        if (std::ranges::count(models, encoder.string(), &CaptionModel::source) == 0)
            models.push_back({.source = encoder,
                              .name = isFile(encoder) ? encoder.stem().string() : "Qwen3-VL, of a downloaded model",
                              .bytes = isFile(encoder) ? stampOf(encoder).bytes : bytesInModel(encoder),
                              .isPresent = true});
    std::ranges::move(publishedCaptionModels(), std::back_inserter(models));
    const auto best = std::ranges::min_element(models, {}, [&](const CaptionModel& model) {
        return std::tuple(!model.suits(hardware), model.kind, !model.isPresent);
    });
    std::rotate(models.begin(), best, best + 1);
    return models;
}

} // namespace burnish
