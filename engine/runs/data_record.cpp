#include "core/text.h"
#include "formats/json_file.h"
#include "runs/run_folder.h"

// data.json. Its captions are those that are trained, so they are read back literally.
namespace burnish {

Dataset RunFolder::readData() const {
    try {
        Dataset dataset;
        const nlohmann::json json = readJsonObject(data());
        for (const nlohmann::json& image : json.at("pictures"))
            dataset.images.push_back({
                .file = {.path = image.at("path"), .stamp = {image.at("bytes"), image.at("modified")}},
                .facts = {image.at("hash"), {image.at("width"), image.at("height")}},
                .text = image.at("caption"),
                .treatment = {.repeats = image.at("repeats"),
                              .flip = image.value("flip", false),
                              .randomCrop = image.value("random_crop", false),
                              .isClass = image.value("prior", false),
                              .syntax = literalSyntax()},
                .heldOut = image.value("held_out", false),
                .maskHash = image.value("mask", ""),
                .isFormat1 = image.value("format", 1) == 1,
            });
        return dataset;
    } catch (const std::exception&) {
        return {};
    }
}

void RunFolder::writeData(const Dataset& dataset) const {
    auto images = nlohmann::ordered_json::array();
    for (const DatasetImage& image : dataset.images)
        images.push_back({{"path", image.file.path},
                          {"hash", image.facts.hash},
                          {"caption", join(image.captions(), "\n")},
                          {"repeats", image.treatment.repeats},
                          {"flip", image.treatment.flip},
                          {"random_crop", image.treatment.randomCrop},
                          {"held_out", image.heldOut},
                          {"prior", image.treatment.isClass},
                          {"mask", image.maskHash},
                          {"width", image.facts.size.width},
                          {"height", image.facts.size.height},
                          {"bytes", image.file.stamp.bytes},
                          {"modified", image.file.stamp.modified},
                          {"format", image.isFormat1 ? 1 : 2}});
    writeJson(data(), {{"pictures", std::move(images)}});
}

} // namespace burnish
