#include "models/lpips_loader.h"

#include "core/error.h"
#include "core/installation.h"
#include "core/text.h"

namespace burnish {
namespace {

constexpr std::string_view trunkFingerprint = "5f43e4edbdd63f5daad68958a0f4f49e";

} // namespace

fs::path lpipsTrunkFile() {
    return modelsFolder() / "vgg16/model.safetensors";
}

bool hasLpipsWeights() {
    return isFile(lpipsTrunkFile());
}

Lpips loadLpips(at::Device device) {
    const std::string remedy = concat("Delete ", lpipsTrunkFile(), ", and it is downloaded again when it is needed.");
    WeightReader heads("lpips", WeightFiles(resourcesFolder() / "lpips"), device);
    try {
        WeightReader trunk("lpips", WeightFiles(lpipsTrunkFile().parent_path()), device);
        Lpips lpips{Weights(trunk), Weights(heads)};
        if (trunk.fingerprint() != trunkFingerprint)
            throw badInput(concat(lpipsTrunkFile(), " does not hold the published weights of VGG-16."), remedy);
        return lpips;
    } catch (const Error& error) {
        throw badInput(error.problem(), remedy);
    }
}

} // namespace burnish
