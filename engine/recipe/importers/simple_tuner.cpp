#include "recipe/importers/kohya.h"

#include <cmath>

// SimpleTuner's dataset file.
namespace burnish {
namespace {

// The key that rules a dataset out, and why. Both are empty for one to train on.
std::pair<std::string, std::string> simpleTunerObstacle(ForeignSettings& foreign, const std::string& item) {
    if (const std::string kind = foreign.text(item + "dataset_type", "image"); kind != "image")
        return {"dataset_type", concat("Burnish trains on no `", kind, "` dataset.")};
    if (const std::string type = asciiLower(foreign.text(item + "type", "local")); type != "local")
        return {"type", concat("A `", type, "` dataset is not fetched; download it first.")};
    if (!foreign.has(item + "instance_data_dir"))
        return {"id", "A dataset has no `instance_data_dir`."};
    return {};
}

void importSimpleTunerCaptions(ForeignSettings& foreign, const std::string& item, DataSource& source) {
    const std::string strategy = foreign.text(item + "caption_strategy", "filename");
    source.captionLines =
        foreign.flag(item + "disable_multiline_split") ? CaptionLines::Joined : CaptionLines::Alternatives;
    if (strategy == "instanceprompt" || foreign.flag(item + "only_instance_prompt")) {
        source.caption = foreign.text(item + "instance_prompt");
        foreign.markChanged(item + "instance_prompt", "It is the `caption` of the images that have none of their own.");
    } else if (foreign.flag(item + "prepend_instance_prompt")) {
        source.trigger = foreign.text(item + "instance_prompt");
    }
    if (strategy == "parquet")
        source.captionColumn = foreign.text(item + "parquet.caption_column");
    if (strategy != "textfile" && strategy != "instanceprompt")
        foreign.markUnsupported(item + "caption_strategy",
                                "Captions come from the files and tables beside the images.");
}

// Its `conditioning_data` names other datasets, which are its references or its masks.
void importConditioning(Conversion& conversion, const std::string& item, DataSource& source) {
    ForeignSettings& foreign = conversion.foreign;
    for (const std::string& id : split(foreign.text(item + "conditioning_data"), '\n')) {
        for (const std::string& other : foreign.itemsOf("datasets")) {
            if (id.empty() || foreign.peek(other + "id") != id)
                continue;
            const std::string type = foreign.text(other + "conditioning_type", "controlnet");
            if (!foreign.has(other + "instance_data_dir") || (type != "mask" && !type.starts_with("reference"))) {
                foreign.markUnsupported(item + "conditioning_data",
                                        "Only folders of references and of masks are read.");
            } else if (type == "mask") {
                source.masks = MaskSource::Files;
                source.maskFolder = conversion.locate(other + "instance_data_dir");
            } else {
                source.references.push_back(conversion.locate(other + "instance_data_dir"));
            }
        }
    }
}

void importSimpleTunerSize(Conversion& conversion, const std::string& item) {
    ForeignSettings& foreign = conversion.foreign;
    const std::string key = item + "resolution";
    if (!foreign.has(key))
        return;
    const std::string type = foreign.text(key + "_type", "pixel_area");
    const double side =
        type == "area" ? std::round(std::sqrt(foreign.number(key) * 1e6) / 64) * 64 : foreign.number(key);
    conversion.importResolution(key, side, side);
    if (type == "pixel")
        foreign.markChanged(key + "_type", "A resolution gives a bucket's area, and not its shorter side.");
}

} // namespace

void convertSimpleTunerDatasets(Conversion& conversion) {
    ForeignSettings& foreign = conversion.foreign;
    foreign.addAll("datasets.", readFlatSettings(foreign.file()));
    std::set<std::string> reasons;
    std::vector<std::string> items;
    std::vector<std::string> others;
    for (const std::string& item : foreign.itemsOf("datasets")) {
        const std::string kind = foreign.peek(item + "dataset_type");
        if (foreign.flag(item + "disabled") || foreign.flag(item + "disable") || kind.ends_with("_embeds") ||
            kind == "conditioning") {
            others.push_back(item);
        } else if (const auto [key, reason] = simpleTunerObstacle(foreign, item); !key.empty()) {
            foreign.markUnsupported(item + key, *reasons.insert(reason).first);
            others.push_back(item);
        } else {
            items.push_back(item);
        }
    }
    for (const std::string& item : items) {
        foreign.rename(item + "is_regularization_data", item + "is_regularisation_data");
        DataSource source{.path = conversion.locate(item + "instance_data_dir"),
                          .repeats = foreign.integer(item + "repeats") + 1, // It counts the passes after the first.
                          .kohyaFolders = false,
                          .randomCrop =
                              foreign.flag(item + "crop") && foreign.text(item + "crop_style", "random") == "random",
                          .prior = foreign.flag(item + "is_regularisation_data")};
        if (source.repeats > 1)
            foreign.markChanged(
                item + "repeats",
                concat("It is ", source.repeats, ", since SimpleTuner counts only the passes after the first."));
        importSimpleTunerCaptions(foreign, item, source);
        importConditioning(conversion, item, source);
        importSimpleTunerSize(conversion, item);
        if (std::ranges::count(conversion.data, source) == 0) // A folder is listed once for each resolution.
            conversion.data.push_back(source);
    }
    conversion.requireAnyDataset(reasons);
    conversion.finishData({}, "");
    if (std::ranges::all_of(items, [&](const std::string& item) {
            return foreign.isOn(item + "crop") && foreign.text(item + "crop_aspect", "square") == "square";
        }))
        conversion.put("buckets.enabled", "false");
    conversion.copyNumber(conversion.commonKey(items, "caption_dropout_probability"), "captions.dropout");
    for (const std::string& item : others)
        foreign.ignore(item + "*");
    foreign.ignore(
        "*.id *.aws_* *token* *cache* *.metadata_* *_embeds *.skip_file_discovery *.hash_filenames *.write_batch_size "
        "*.crop_style *.crop_aspect *.instance_prompt *.maximum_image_size *.target_downsample_size "
        "*.resolution_type *.probability=1");
}

} // namespace burnish
