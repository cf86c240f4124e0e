#include "recipe/importers/one_trainer.h"

#include "core/text_file.h"

#include <cmath>

namespace burnish {
namespace {

using namespace one_trainer;

void importCaptions(Conversion& conversion, const std::string& item, DataSource& source) {
    ForeignSettings& foreign = conversion.foreign;
    const std::string key = item + "text.prompt_source";
    if (foreign.text(key, "sample") == "sample")
        return;
    const fs::path file = foreign.peek(key) == "concept" ? conversion.locate(item + "text.prompt_path") : fs::path();
    if (isFile(file)) {
        source.caption = trimmed(readTextFile(file, 64UL * 1024));
        foreign.markChanged(key, "The file's text is the `caption` of the images that have none of their own.");
    } else {
        foreign.markUnsupported(key, "Captions are read from the files beside the images.");
    }
}

DataSource sourceOf(Conversion& conversion, const std::string& item) {
    ForeignSettings& foreign = conversion.foreign;
    DataSource source{.captionLines = CaptionLines::Alternatives,
                      .flip = foreign.flag(item + "image.enable_random_flip"),
                      .randomCrop = foreign.flag(item + "image.enable_crop_jitter", true),
                      .prior = foreign.text(item + "type") == "PRIOR_PREDICTION"};
    if (source.prior)
        foreign.markChanged(
            item + "type",
            "They are regularisation images, whose target is their noise and not the base's prediction.");
    else if (foreign.flag("masked_training"))
        source.masks = MaskSource::Files;
    foreign.rename(item + "repeats", item + "balancing");
    const double balancing = foreign.number(item + "balancing", 1);
    const bool areRepeats = foreign.text(item + "balancing_strategy", "REPEATS") == "REPEATS";
    source.repeats = areRepeats ? std::llround(std::clamp(balancing, 1.0, 10'000.0)) : 1;
    if (!areRepeats || static_cast<double>(source.repeats) != balancing)
        foreign.markChanged(item + "balancing",
                            concat("Each image comes up ", counted(source.repeats, "time"), " an epoch."));
    importCaptions(conversion, item, source);
    return source;
}

void importTagChanges(Conversion& conversion, const std::vector<std::string>& items) {
    ForeignSettings& foreign = conversion.foreign;
    const auto keyOf = [&](const char* name) { return conversion.commonKey(items, concat("text.", name)); };
    const bool shuffles = foreign.flag(keyOf("enable_tag_shuffling"));
    const bool drops = foreign.flag(keyOf("tag_dropout_enable"));
    if (shuffles)
        conversion.put("captions.shuffle", "true");
    if (shuffles || drops)
        conversion.copyNumber(keyOf("keep_tags_count"), "captions.keep_tags", 1);
    if (!drops)
        return;
    conversion.copyNumber(keyOf("tag_dropout_probability"), "captions.tag_dropout");
    if (const std::string mode = keyOf("tag_dropout_mode"); foreign.text(mode, "FULL") != "RANDOM")
        foreign.markChanged(mode.empty() ? keyOf("tag_dropout_enable") : mode,
                            "Each tag is dropped on its own, and all equally often.");
    if (const std::string special = keyOf("tag_dropout_special_tags_mode"); foreign.text(special, "NONE") != "NONE")
        foreign.markUnsupported(special, "Only the trigger and the kept tags are spared.");
}

} // namespace

void importOneTrainerConcepts(Conversion& conversion) {
    ForeignSettings& foreign = conversion.foreign;
    if (const std::optional<fs::path> given = conversion.takeGivenFile(convertOneTrainerConcepts)) {
        foreign.dropAll("concepts.*");
        foreign.assume("concept_file_name", *given);
    }
    const std::vector<std::string> items = enabledItems(conversion, "concepts", "concept_file_name");
    std::optional<DataSource> first;
    for (const std::string& item : items) {
        if (foreign.peek(item + "type") == "VALIDATION" || foreign.isOn(item + "validation_concept")) {
            foreign.markUnsupported(item + "path",
                                    "`validate.hold_out` sets aside a share of the training images instead.");
            foreign.ignore(item + "*");
            continue;
        }
        const DataSource source = sourceOf(conversion, item);
        if (!first && !source.prior)
            first = source;
        if (conversion.addDataset(source, item + "path")) {
            conversion.data.back().subfolders = foreign.flag(item + "include_subdirectories");
            conversion.data.back().kohyaFolders = false;
        }
        foreign.ignore(item + "include_subdirectories");
    }
    conversion.finishData(first ? *first : sourceOf(conversion, "concepts.0."), "masked_training");
    importTagChanges(conversion, items);
    conversion.copyNumber("text_encoder.dropout_probability", "captions.dropout");
}

// "512", "768x512", or a list such as "512,768".
void importOneTrainerResolution(Conversion& conversion) {
    ForeignSettings& foreign = conversion.foreign;
    std::vector<double> sides = foreign.numbers("resolution");
    if (sides.empty())
        sides = {512};
    if (foreign.peek("resolution").find(',') == std::string::npos)
        conversion.importResolution("resolution", sides.front(), sides.back());
    else
        for (const double side : sides)
            conversion.importResolution("resolution", side, side);
    if (!foreign.flag("aspect_ratio_bucketing", true))
        conversion.put("buckets.enabled", "false");
}

} // namespace burnish
