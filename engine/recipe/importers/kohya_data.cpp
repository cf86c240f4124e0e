#include "recipe/importers/kohya.h"

#include "core/glob.h"

#include <cmath>

namespace burnish {
namespace {

// The dataset TOML becomes `data`, and its keys that are global in a recipe are hoisted.
void importDatasetConfig(Conversion& conversion, const fs::path& file) {
    ForeignSettings& foreign = conversion.foreign;
    conversion.lookBeside(file);
    foreign.addAll("dataset_config.", readFlatSettings(file));
    const auto keysOf = [&](const std::string& key) { // The innermost of the first subset comes first.
        std::vector<std::string> keys;
        for (const char* level : {"datasets.0.subsets.0.", "datasets.0.", "general.", "*."})
            std::ranges::copy(foreign.keysLike(concat("dataset_config.", level, key)), std::back_inserter(keys));
        return keys;
    };
    for (const std::string& key :
         splitArguments("batch_size enable_bucket min_bucket_reso max_bucket_reso "
                        "bucket_reso_steps bucket_no_upscale caption_dropout_rate shuffle_caption "
                        "caption_tag_dropout_rate keep_tokens"))
        foreign.rename(foreign.firstOfAgreeing(keysOf(key)), key == "batch_size" ? "train_batch_size" : key);
    for (const std::string& name :
         splitArguments("image_dir metadata_file num_repeats class_tokens caption_extension "
                        "caption_prefix caption_suffix flip_aug random_crop is_reg alpha_mask "
                        "conditioning_data_dir enable_wildcard keep_tokens_separator secondary_separator"))
        for (const std::string& key : keysOf(name))
            foreign.text(key);
    foreign.markUnsupportedIfOn(
        "dataset_config.*.validation_split",
        "All its images are trained on. `validate.hold_out` sets aside a share of every dataset.");
}

bool isOnAnywhere(const ForeignSettings& foreign, const std::string& name) {
    return std::ranges::any_of(foreign.keysLike("*" + name), [&](const std::string& key) { return foreign.isOn(key); });
}

void importCaptionSyntax(ForeignSettings& foreign, DataSource& source, bool isDataGiven) {
    const auto keyOf = [&](const char* name) { // Images that replace a dataset's TOML take on its syntax.
        const std::vector<std::string> keys = foreign.keysLike(concat("dataset_config.*.", name));
        return keys.empty() || !isDataGiven ? std::string(name) : foreign.firstOfAgreeing(keys);
    };
    source.wildcards = foreign.flag(keyOf("enable_wildcard"), source.wildcards);
    if (foreign.isOn(keyOf("enable_wildcard")))
        source.captionLines = CaptionLines::Alternatives;
    source.keepSeparator = foreign.text(keyOf("keep_tokens_separator"), source.keepSeparator);
    source.secondarySeparator = foreign.text(keyOf("secondary_separator"), source.secondarySeparator);
}

// kohya reads only the folders like `10_name`, and not those inside them. If there is more, each of them is an item.
void addKohyaFolder(Conversion& conversion, const DataSource& source) {
    std::vector<fs::path> entries = entriesOf(source.path);
    std::erase_if(entries, [](const fs::path& each) { return each.filename().string().starts_with('.'); });
    std::set<fs::path> numbered;
    std::ranges::copy_if(entries, std::inserter(numbered, numbered.end()), [](const fs::path& each) {
        return isFolder(each) && matchesGlob("[1-9]*_*", each.filename().string());
    });
    const auto hasInner = [](const fs::path& folder) { return std::ranges::any_of(entriesOf(folder), isFolder); };
    if (numbered.empty() || (numbered.size() == entries.size() && std::ranges::none_of(numbered, hasInner))) {
        conversion.data.push_back(source);
        return;
    }
    for (const fs::path& folder : numbered) {
        DataSource& item = conversion.data.emplace_back(source);
        item.path = folder;
        item.subfolders = false;
    }
}

DataSource imageOptionsOf(Conversion& conversion) {
    ForeignSettings& foreign = conversion.foreign;
    DataSource source{.trigger = foreign.text("caption_prefix"),
                      .flip = foreign.flag("flip_aug"),
                      .randomCrop = foreign.flag("random_crop")};
    if (foreign.has("caption_prefix"))
        foreign.markChanged("caption_prefix", "It is the `trigger`, which a comma follows.");
    for (const char* key : {"use_object_template", "use_style_template"}) {
        if (foreign.isOn(key)) {
            source.trigger = foreign.peek("token_string");
            foreign.markChanged(key, "There are no templates. The token is the `trigger`, before any caption.");
        }
    }
    if (foreign.has("in_json") || foreign.isOn("fine_tune"))
        source.repeats = foreign.integer("dataset_repeats", 1);
    if (foreign.flag("alpha_mask")) {
        source.masks = MaskSource::Alpha;
    } else if (foreign.flag("masked_loss") && foreign.has("conditioning_data_dir")) {
        source.masks = MaskSource::Files;
        source.maskFolder = conversion.locate("conditioning_data_dir");
    }
    return source;
}

void importRegularisationImages(Conversion& conversion, const DataSource& like) {
    if (!conversion.foreign.has("reg_data_dir"))
        return;
    const fs::path folder = conversion.locate("reg_data_dir");
    if (isFolder(folder) &&
        std::ranges::all_of(entriesOf(folder), [](const fs::path& entry) { return entriesOf(entry).empty(); }))
        conversion.foreign.markUnsupported("reg_data_dir",
                                           "None of its folders holds an image, so there is no prior preservation.");
    else
        addKohyaFolder(conversion, {.path = folder,
                                    .captionLines = like.captionLines,
                                    .wildcards = like.wildcards,
                                    .keepSeparator = like.keepSeparator,
                                    .secondarySeparator = like.secondarySeparator,
                                    .flip = like.flip,
                                    .randomCrop = like.randomCrop,
                                    .prior = true});
}

void useGivenDatasetConfig(Conversion& conversion) {
    const std::optional<fs::path> given = conversion.takeGivenFile(convertDatasetConfig);
    if (!given)
        return;
    if (conversion.foreign.has("dataset_config"))
        conversion.foreign.markChanged("dataset_config", concat("Replaced by ", *given, "."));
    conversion.foreign.assume("dataset_config", *given);
}

} // namespace

void divideCountsOfSteps(ForeignSettings& foreign, int64_t divisor, const std::string& reason) {
    for (const std::string& key :
         splitArguments("lr_warmup_steps lr_decay_steps optimizer_args.warmup_steps save_every_n_steps max_train_steps "
                        "sample_every_n_steps validate_every_n_steps stop_text_encoder_training")) {
        if (!foreign.isOn(key) || foreign.number(key) <= 1) // Below 1 it is a fraction.
            continue;
        const double fewer = std::ceil(foreign.number(key) / static_cast<double>(divisor));
        foreign.markChanged(key, concat("It is ", fewer, ", since ", reason, "."));
        foreign.assume(key, toText(fewer));
    }
}

void importKohyaData(Conversion& conversion) {
    ForeignSettings& foreign = conversion.foreign;
    useGivenDatasetConfig(conversion);
    DataSource source = imageOptionsOf(conversion);
    source.repeats = foreign.integer("repeats_of_each_image", source.repeats);
    std::string key = foreign.has("in_json") ? "in_json" : "train_data_dir";
    if (foreign.has("dataset_config")) {
        key = "dataset_config";
        for (const char* overruled : {"train_data_dir", "reg_data_dir", "in_json"})
            foreign.drop(overruled);
    }
    if (foreign.has("in_json"))
        foreign.markUnsupportedIfOn("train_data_dir", "The images are looked for from the folder of `in_json`.");
    if (foreign.has(key) && (!conversion.isDataGiven() || key == "dataset_config"))
        source.path = conversion.locate(key);
    if (key == "dataset_config" && isFile(source.path))
        importDatasetConfig(conversion, source.path);
    importCaptionSyntax(foreign, source, conversion.isDataGiven());
    if (foreign.has(key) && conversion.isDataGiven()) {
        foreign.markChanged(key, "Its images are replaced by those that were given.");
        for (const std::string& classFlag : foreign.keysLike("dataset_config.*.is_reg"))
            foreign.drop(classFlag);
        foreign.ignore("dataset_config.*_directory dataset_config.*_jsonl_file");
    } else if (key == "dataset_config" && isConfigOfKind(source.path, ConfigKind::Dataset)) {
        importMusubiDatasets(conversion, source);
    } else if (foreign.has(key)) {
        addKohyaFolder(conversion, source);
    }
    importRegularisationImages(conversion, source);
    conversion.finishData(
        source,
        "flip_aug random_crop caption_prefix alpha_mask conditioning_data_dir reg_data_dir repeats_of_each_image");

    if (foreign.isOn("masked_loss") || isOnAnywhere(foreign, "alpha_mask"))
        conversion.put("loss.unmasked", 0);
    conversion.checkCaptionExtension("caption_extension");
    conversion.copyNumber("caption_dropout_rate", "captions.dropout");
    conversion.copyNumber("caption_tag_dropout_rate", "captions.tag_dropout");
    if (foreign.flag("shuffle_caption"))
        conversion.put("captions.shuffle", "true");
    conversion.copyNumber("keep_tokens", "captions.keep_tags");
    conversion.copyNumber("validation_split", "validate.hold_out");
}

std::vector<std::string> kohyaResolutionKeys(const ForeignSettings& foreign) {
    const std::string general = "dataset_config.general.resolution";
    const std::string fallback = foreign.has(general) ? general : "resolution";
    std::vector<std::string> keys;
    for (const std::string& dataset : foreign.itemsOf("dataset_config.datasets"))
        keys.push_back(foreign.has(dataset + "resolution") ? dataset + "resolution" : fallback);
    return keys.empty() ? std::vector{fallback} : keys;
}

void importKohyaBuckets(Conversion& conversion) {
    ForeignSettings& foreign = conversion.foreign;
    std::set<int64_t> resolutions;
    for (const std::string& key : kohyaResolutionKeys(foreign)) {
        const std::vector<double> sides = foreign.numbers(key);
        if (!sides.empty() &&
            resolutions.insert(conversion.importResolution(key, sides.front(), sides.back())).second &&
            resolutions.size() > 1)
            foreign.markChanged(key, "Every dataset is trained at each of the resolutions.");
    }
    foreign.ignore("resolution dataset_config.general.resolution");
    if (foreign.has("dataset_config") && foreign.itemsOf("dataset_config.datasets").empty() &&
        !foreign.has("enable_bucket"))
        return; // The missing file would say.
    const bool isOfMusubi = !foreign.keysLike("dataset_config.datasets.*.image_directory").empty() ||
                            !foreign.keysLike("dataset_config.datasets.*.image_jsonl_file").empty();
    if (isOfMusubi && resolutions.empty())
        conversion.importResolution("resolution", 960, 544);
    if (!foreign.flag("enable_bucket")) {
        conversion.put("buckets.enabled", "false");
        return;
    }
    if (isOfMusubi) { // Its buckets have no limits.
        if (foreign.flag("bucket_no_upscale"))
            conversion.put("buckets.upscale", "false");
        return;
    }
    if (foreign.integer("bucket_reso_steps", 64) % 64 == 0)
        conversion.copyNumber("bucket_reso_steps", "buckets.step", 64);
    else
        foreign.markChanged("bucket_reso_steps", "`buckets.step` is `auto`, since it must suit the model.");
    if (foreign.flag("bucket_no_upscale")) { // kohya then ignores the limits.
        conversion.put("buckets.upscale", "false");
        return;
    }
    const int64_t minSide = foreign.integer("min_bucket_reso", 256);
    const int64_t maxSide = foreign.integer("max_bucket_reso", 1024);
    const int64_t least = resolutions.empty() ? minSide : std::min(minSide, *resolutions.begin());
    const int64_t most = resolutions.empty() ? maxSide : std::max(maxSide, *resolutions.rbegin());
    conversion.put("buckets.min_side", least, "min_bucket_reso");
    conversion.put("buckets.max_side", most, "max_bucket_reso");
    if (least != minSide || most != maxSide)
        foreign.markChanged(least != minSide ? "min_bucket_reso" : "max_bucket_reso", "It is moved to the resolution.");
}

// Half of kohya's images are regularisation images, which come on top of the batch here.
void importKohyaLength(Conversion& conversion) {
    ForeignSettings& foreign = conversion.foreign;
    int64_t batchSize = foreign.integer("train_batch_size", 1) * foreign.integer("gradient_accumulation_steps", 1);
    const int64_t epochs = foreign.integer("max_train_epochs");
    int64_t steps = epochs > 0 ? 0 : foreign.integer("max_train_steps", 1600);
    if (std::ranges::any_of(conversion.data, &DataSource::prior) || isOnAnywhere(foreign, ".is_reg")) {
        conversion.copyNumber("prior_loss_weight", "prior.weight", 1);
        const bool isEven = batchSize % 2 == 0;
        batchSize = isEven ? batchSize / 2 : batchSize;
        steps = isEven ? steps : (steps + 1) / 2;
        if (!isEven)
            divideCountsOfSteps(foreign, 2, "a step takes twice the images");
        foreign.markChanged("train_batch_size", concat("Each image brings a regularisation image along, so ",
                                                       isEven ? "the batch is half as large."
                                                              : "the same images take half as many steps."));
    }
    conversion.setLength(steps, "max_train_epochs", epochs, batchSize);
    if (foreign.has("seed"))
        conversion.copyNumber("seed", "seed", 0);
    foreign.markUnsupportedIfOn("resume", "kohya's saved state is not read. Give its weights to `burnish import`.");
}

void convertDatasetConfig(Conversion& conversion) {
    conversion.foreign.assume("dataset_config", conversion.foreign.file());
    importKohyaData(conversion);
    importKohyaBuckets(conversion);
    conversion.copyNumber("train_batch_size", "batch_size");
    conversion.foreign.ignore("*bucket* *cache_directory");
}

} // namespace burnish
