#include "recipe/importers/kohya.h"

#include "core/text_file.h"

namespace burnish {

void importMusubiDatasets(Conversion& conversion, const DataSource& like) {
    ForeignSettings& foreign = conversion.foreign;
    std::set<std::string> reasons;
    for (const std::string& item : foreign.itemsOf("dataset_config.datasets")) {
        const std::string key =
            concat(item, foreign.has(item + "image_directory") ? "image_directory" : "image_jsonl_file");
        if (!foreign.has(key)) {
            const bool isOfVideos = !foreign.keysLike(item + "video_*").empty();
            const std::string reason =
                isOfVideos ? "Burnish does not train on videos." : "A dataset has no `image_directory`.";
            reasons.insert(reason);
            foreign.markUnsupportedIfOn(item + (isOfVideos ? "video_*" : "*"), reason);
            foreign.dropAll(item + "*");
            continue;
        }
        DataSource& source = conversion.data.emplace_back(like);
        source.path = conversion.locate(key);
        source.repeats =
            foreign.integer(item + "num_repeats", foreign.integer("dataset_config.general.num_repeats", 1));
        source.captionLines = CaptionLines::Joined;
        source.subfolders = source.kohyaFolders = false;
        if (foreign.has(item + "control_directory"))
            source.references = {conversion.locate(item + "control_directory")};
        if (isFile(source.path) &&
            readTextFile(source.path, 64 * maxConfigBytes).find("\"control_path") != std::string::npos)
            foreign.markUnsupported(key,
                                    "Its `control_path` is not read. Give the folder of those images as `references`.");
        conversion.checkCaptionExtension(item + "caption_extension");
        conversion.checkCaptionExtension("dataset_config.general.caption_extension");
    }
    conversion.requireAnyDataset(reasons);
}

} // namespace burnish
