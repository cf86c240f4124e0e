#include "families/sd1/sd_burn_npy_folder.h"
#include "families/stable_diffusion/sd_spec.h"
#include "families/table.h"

namespace burnish {

FamilySpec sd1Spec() {
    FamilySpec spec = stableDiffusionSpec("cond_stage_model.transformer.", "lora_te");
    spec.id = "sd1";
    spec.title = "Stable Diffusion 1.x";
    spec.baseModel = "stable-diffusion-v1-5/stable-diffusion-v1-5";
    spec.catalogue = {{"nota-ai/bk-sdm-tiny", "BK-SDM Tiny",
                       "Stable Diffusion 1.4, distilled to half its size. 512 px.", "creativeml-openrail-m",
                       2122 * CatalogueModel::megabyte, 3 * CatalogueModel::gibibyte},
                      {spec.baseModel, "Stable Diffusion 1.5", "The base of most community models and LoRAs. 512 px.",
                       "creativeml-openrail-m", 4267 * CatalogueModel::megabyte, 5 * CatalogueModel::gibibyte}};
    spec.exportHints = {.hasA1111ClipSkip = true};
    spec.detect = [](const TensorFile& file) { return detectStableDiffusion(file) == "sd1"; };
    spec.isOtherLayout = isBurnTree;
    spec.readOtherLayout = readBurnTree;
    spec.exportNames = [](const Pipeline&, Prediction prediction) -> ExportNames {
        return {"stable-diffusion-v1", prediction == Prediction::Velocity ? "sd_v1_v" : "sd_v1"};
    };
    return spec;
}

} // namespace burnish
