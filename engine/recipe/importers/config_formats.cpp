#include "recipe/importers/converters.h"

#include "core/glob.h"

namespace burnish {
namespace {

constexpr const char* scriptExtensions = ".sh .bat .cmd .ps1 .txt";
constexpr const char* startFromPreset = "Start from the model's preset: the search on the Set up page finds most "
                                        "settings by other trainers' names for them.";
constexpr const char* kohyaMarkers =
    "pretrained_model_name_or_path LoRA_type network_module network_dim dataset_config train_data_dir "
    "train_batch_size optimizer_type learning_rate max_train_steps max_train_epochs";

// The first that fits counts, since kohya's keys are also those of other trainers.
const std::vector<ConfigFormat>& configFormats() {
    using enum ConfigKind;
    static const std::vector<ConfigFormat> formats{
        {"a config of ai-toolkit", Training, ".yaml .yml .json .jsonc", "config.process.0.*", convertAiToolkit},
        {"a config of OneTrainer", Training, ".json", "training_method base_model_name concept_file_name",
         convertOneTrainer},
        {"Civitai's training parameters", Training, ".json", "unetLR params.unetLR engine&networkDim params.networkDim",
         convertCivitai},
        {"a dataset file of musubi-tuner", Dataset, ".toml .json",
         "datasets.*.image_directory datasets.*.image_jsonl_file datasets.*.video_directory "
         "datasets.*.video_jsonl_file",
         convertDatasetConfig},
        {"a dataset file of kohya's scripts", KohyaDataset, ".toml", "datasets.0.*", convertDatasetConfig},
        {"a dataset file of SimpleTuner", Dataset, ".json",
         "0.id&*.instance_data_dir 0.id&*.dataset_type 0.id&*.caption_strategy", convertSimpleTunerDatasets},
        {"a concept file of OneTrainer", Dataset, ".json", "0.path&*.include_subdirectories 0.path&*.image.enable_*",
         convertOneTrainerConcepts},
        {"a dataset file of kohya's scripts, as JSON", Unconverted, ".json", "datasets.*.subsets.*", nullptr,
         "Write it as TOML, or give the folders of images."},
        {"a file of OneTrainer's sample prompts", Unconverted, ".json", "0.prompt&0.diffusion_steps", nullptr,
         "Import the config that names it."},
        {"a training config of SimpleTuner", Unconverted, ".json .toml .env",
         "data_backend_config --data_backend_config model_family --model_family MODEL_FAMILY", nullptr,
         concat(startFromPreset, " Its multidatabackend.json can be given as --data.")},
        {"a file of LECO's prompts", Unconverted, ".toml .yaml", "prompts.0.target 0.target&0.positive", nullptr,
         "Burnish trains on images, and has no sliders."},
        {"a config of diffusion-pipe", Unconverted, ".toml", "micro_batch_size_per_gpu directory.0.path", nullptr,
         startFromPreset},
        {"a config of LoRA Easy Training Scripts", Unconverted, ".toml", "general_args.args.*", nullptr,
         "Import the config.toml that it writes for kohya's scripts, in its runtime_store folder."},
        {"the metadata of a LoRA", Unconverted, ".json", "ss_network_module __metadata__.ss_network_module", nullptr,
         "Import the LoRA's own file."},
        {"a config of LyCORIS's layers", Unconverted, ".json .toml", "algo&linear_dim unet_target_module", nullptr,
         "Set a group's `method`, `rank` and `match` in its place."},
        {"a workflow of ComfyUI", Unconverted, ".json", "last_node_id *.class_type&*.inputs.*", nullptr,
         startFromPreset},
        {"a config of Accelerate's launcher", Unconverted, ".yaml .yml .json", "compute_environment", nullptr,
         "Burnish needs none. Import the trainer's own config."},
        {"a command for one of diffusers' training scripts", Unconverted, scriptExtensions,
         "script&instance_data_dir script&instance_prompt script&dataset_name script&checkpointing_steps", nullptr,
         startFromPreset},
        {"a command for kohya's scripts or musubi-tuner", Training, scriptExtensions,
         "script&pretrained_model_name_or_path script&dit script&config_file script&dataset_config "
         "script&network_module",
         convertKohyaCommand},
        {"a config of musubi-tuner", Training, ".toml", "dit", convertKohya},
        {"a config of kohya's scripts", Training, ".toml", kohyaMarkers, convertKohya},
        {"a config of kohya's GUI", Training, ".json", kohyaMarkers, convertKohyaGui}};
    return formats;
}

bool hasExtensionOf(const ConfigFormat& format, const fs::path& file) {
    return std::ranges::count(split(format.extensions, ' '), asciiLower(file.extension())) > 0;
}

template <class HasKey>
const ConfigFormat* firstFormatWith(const fs::path& file, const HasKey& hasKey) {
    const auto isMet = [&](const std::string& marker) { return std::ranges::all_of(split(marker, '&'), hasKey); };
    const auto found = std::ranges::find_if(configFormats(), [&](const ConfigFormat& format) {
        return hasExtensionOf(format, file) && std::ranges::any_of(split(format.markers, ' '), isMet);
    });
    return found != configFormats().end() ? &*found : nullptr;
}

// A config that cannot be parsed is still recognised, so that its import says where it is broken. A key counts if each
// of its names stands in the text, as a key does.
const ConfigFormat* formatOfBroken(const fs::path& file) {
    std::string text = "\n" + readFile(file, maxConfigBytes);
    std::erase_if(text, [](char letter) { return letter == '\0' || letter == ' ' || letter == '\''; }); // Also UTF-16.
    const auto isKey = [&](const std::string& name) {
        const auto standsAs = [&](const std::string& form) { return text.find(form) != std::string::npos; };
        return name == "0" || name == "*" ||
               std::ranges::any_of(
                   std::array{concat("\"", name, "\""), concat("\n", name, ":"), name + "=", name + "]", name + "."},
                   standsAs);
    };
    return firstFormatWith(file, [&](const std::string& key) { return std::ranges::all_of(split(key, '.'), isKey); });
}

} // namespace

Error ConfigFormat::misplaced(const fs::path& file, const std::string& expected) const {
    if (kind == ConfigKind::Unconverted)
        return badInput(concat(file, " is ", title, ", which Burnish does not convert."), remedy);
    return badInput(concat(file, " is ", title, ", not ", expected, "."),
                    concat(kind == ConfigKind::Training ? "Make" : "Give it as --data, or make",
                           " a recipe from it: burnish import CONFIG --out recipe.yaml"));
}

const ConfigFormat* configFormatOf(const fs::path& file) {
    const auto suits = [&](const ConfigFormat& format) { return hasExtensionOf(format, file); };
    if (std::ranges::none_of(configFormats(), suits) || !isFile(file) || stampOf(file).bytes > maxConfigBytes)
        return nullptr;
    try {
        const FlatSettings flat = readFlatSettings(file);
        return firstFormatWith(file, [&](const std::string& glob) {
            return std::ranges::any_of(flat, [&](const auto& entry) { // kohya ignores the names of a TOML's sections.
                const std::string& key = entry.first;
                return matchesGlob(glob, key) || (isToml(file) && key.substr(key.find('.') + 1) == glob);
            });
        });
    } catch (const Error&) {
        return formatOfBroken(file);
    }
}

bool isConfigOfKind(const fs::path& file, ConfigKind kind) {
    const ConfigFormat* format = configFormatOf(file);
    return format != nullptr && format->kind == kind;
}

bool isNamedAsConfig(const fs::path& file) {
    return !isFolder(file) && !file.string().ends_with(".index.json") &&
           std::ranges::any_of(configFormats(), [&](const ConfigFormat& each) { return hasExtensionOf(each, file); });
}

} // namespace burnish
