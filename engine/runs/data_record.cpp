#include "core/text.h"
#include "formats/json_file.h"
#include "runs/run_folder.h"

// data.json. Its captions are those that are trained, so they are read back literally.
namespace burnish {

Dataset RunFolder::readData() const {
    try {
        Dataset dataset;
        const nlohmann::json json = readJsonObject(data());
        for (const nlohmann::json& picture : json.at("pictures"))
            dataset.pictures.push_back({
                .file = {.path = picture.at("path"), .stamp = {picture.at("bytes"), picture.at("modified")}},
                .facts = {picture.at("hash"), {picture.at("width"), picture.at("height")}},
                .text = picture.at("caption"),
                .treatment = {.repeats = picture.at("repeats"),
                              .flip = picture.value("flip", false),
                              .randomCrop = picture.value("random_crop", false),
                              .isClass = picture.value("prior", false),
                              .syntax = literalSyntax()},
                .heldOut = picture.value("held_out", false),
                .maskHash = picture.value("mask", ""),
                .isFormat1 = picture.value("format", 1) == 1,
            });
        return dataset;
    } catch (const std::exception&) {
        return {};
    }
}

void RunFolder::writeData(const Dataset& dataset) const {
    auto pictures = nlohmann::ordered_json::array();
    for (const DatasetPicture& picture : dataset.pictures)
        pictures.push_back({{"path", picture.file.path},
                            {"hash", picture.facts.hash},
                            {"caption", join(picture.captions(), "\n")},
                            {"repeats", picture.treatment.repeats},
                            {"flip", picture.treatment.flip},
                            {"random_crop", picture.treatment.randomCrop},
                            {"held_out", picture.heldOut},
                            {"prior", picture.treatment.isClass},
                            {"mask", picture.maskHash},
                            {"width", picture.facts.size.width},
                            {"height", picture.facts.size.height},
                            {"bytes", picture.file.stamp.bytes},
                            {"modified", picture.file.stamp.modified},
                            {"format", picture.isFormat1 ? 1 : 2}});
    writeJson(data(), {{"pictures", std::move(pictures)}});
}

} // namespace burnish
