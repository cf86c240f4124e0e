#include "hub/model_catalogue.h"

#include "core/hardware_monitor.h"
#include "core/installation.h"
#include "core/os_resources.h"
#include "hub/local_models.h"

#include <algorithm>
#include <map>
#include <ranges>

namespace burnish {
namespace {

CatalogueModel starter() {
    return {.base = std::string(starterModel),
            .name = "Starter",
            .note = "Built in. It learns a dozen small images by heart in minutes, on any machine. 64 px.",
            .bytes = bytesInModel(resourcesFolder() / "starter"),
            .trainingBytes = CatalogueModel::gibibyte,
            .suitsCpu = true};
}

Hardware detectHardware() {
    const std::vector<GpuReading> gpus = HardwareMonitor().read().gpus;
    if (!gpus.empty() && gpus.front().totalBytes)
        return {true, *gpus.front().totalBytes};
    return {false, freeMemoryBytes()};
}

CatalogueModel withLicenceInWords(CatalogueModel model) {
    const Licence licence = licenceOf(model.licence);
    model.licence = licence.name;
    model.licenceTerms = licence.terms;
    return model;
}

bool isPublishedUnderOwnLicence(const FamilySpec& family, const std::string& repository) {
    const auto isUnderIt = [&](const CatalogueModel& model) { return model.licence == family.licence.hubId; };
    return std::ranges::all_of(family.catalogue, isUnderIt) &&
           (family.denoiser().published.hubId.starts_with(repository + "/") ||
            std::ranges::count(family.catalogue, repository, &CatalogueModel::base) > 0);
}

} // namespace

// On a GPU, today's families come first. The table has them last.
std::vector<CatalogueModel> wellKnownModels(const Hardware& hardware) {
    std::vector<CatalogueModel> models;
    for (const bool suitsCpu : {false, true})
        for (const FamilySpec& family : familySpecs() | std::views::reverse)
            for (const CatalogueModel& model : family.catalogue)
                if (model.suitsCpu == suitsCpu)
                    models.push_back(withLicenceInWords(model));
    if (!hardware.hasGpu)
        std::ranges::sort(models, {}, [](const CatalogueModel& model) { return std::tie(model.bytes, model.name); });
    return models;
}

ModelCatalogue readModelCatalogue(const fs::path& comfyFolder) {
    const Hardware hardware = detectHardware();
    ModelCatalogue catalogue{{starter()}, wellKnownModels(hardware), hardware};
    for (CatalogueModel& model : findLocalModels(comfyFolder)) {
        const auto known = std::ranges::find(catalogue.suggested, model.base, &CatalogueModel::base);
        if (known != catalogue.suggested.end()) {
            known->bytes = model.bytes;
            model = *known;
            catalogue.suggested.erase(known);
        }
        catalogue.present.push_back(std::move(model));
    }
    return catalogue;
}

Fit fitOf(const CatalogueModel& model, const Hardware& hardware) {
    if (model.trainingBytes == 0)
        return Fit::Unknown;
    if (model.trainingBytes > hardware.memoryBytes)
        return Fit::TooLarge;
    if (hardware.hasGpu && model.isFirstChoice)
        return Fit::Recommended;
    return hardware.hasGpu || model.suitsCpu ? Fit::Fits : Fit::SlowOnCpu;
}

Licence licenceOf(const std::string& hubId, const std::string& repository) {
    for (const FamilySpec& family : familySpecs())
        if (!family.licence.hubId.empty() &&
            (family.licence.hubId == hubId || isPublishedUnderOwnLicence(family, repository)))
            return family.licence;
    const std::map<std::string, std::string> names{{"apache-2.0", "Apache 2.0"},
                                                   {"creativeml-openrail-m", "CreativeML OpenRAIL-M"},
                                                   {"mit", "MIT"},
                                                   {"openrail++", "OpenRAIL++-M"}};
    return {hubId, names.contains(hubId) ? names.at(hubId) : hubId};
}

} // namespace burnish
