#pragma once

#include "recipe/recipe_draft.h"

#include <functional>

// Recognises the files of other trainers, and turns their training configs and dataset files into recipes.
namespace burnish {

enum class ConfigKind : std::uint8_t {
    Training,
    Dataset,      // Its datasets become items of `data`.
    KohyaDataset, // An item of `data` as it is.
    Unconverted
};

class Conversion;

struct ConfigFormat {
    std::string title; // "a config of ai-toolkit"
    ConfigKind kind;
    std::string extensions;
    // Globs over keys, separated by spaces, of which a file must have one. `a&b` needs both.
    std::string markers;
    void (*convert)(Conversion&) = nullptr;
    std::string remedy; // For one that is not converted.

    // Says what the file is, where it was given as `expected`, and what to do with it.
    Error misplaced(const fs::path& file, const std::string& expected) const;
};

// Null for any other file, such as a recipe or a table of captions.
const ConfigFormat* configFormatOf(const fs::path& file);
bool isConfigOfKind(const fs::path& file, ConfigKind kind);
// Throws for the file of a tool whose configs are not converted.
void refuseUnconverted(const fs::path& file);
// Whether its name ends as a config's does, and so not as that of any weights.
bool isNamedAsConfig(const fs::path& file);

struct ConfigRequest {
    fs::path file;
    std::string model;          // These two replace the config's, unless they are empty.
    std::vector<fs::path> data; // Images, which inherit the config's settings for them, or dataset files.
    std::vector<std::string> assignments;
    // Images per epoch, or 0 if unknown. Called only when a step count depends on it.
    std::function<int64_t(const std::vector<DataSource>&)> countItems;
    // The dataset's error, or empty. Called only if all its paths exist.
    std::function<std::string(const Recipe&)> findDataProblem;
    // The family detected from a model's files, or `auto` if they are not on this machine.
    std::function<std::string(const std::string& model)> familyIdOf;
};

struct ImportedConfig {
    std::string report; // Accounts for every key of the config.
    std::string yaml;   // Starts with the report, as comments.
};

// Throws for a file that is not converted, and for an unsupported family or method.
ImportedConfig importConfig(const ConfigRequest& request);

// The datasets of a dataset file, with a note of what they lose. Any other path is one source, with `like`'s settings.
std::vector<DataSource> dataSourcesOf(const fs::path& path, DataSource like, std::vector<std::string>& notes);

// Replaces the draft's `data` with these images and with the datasets of these dataset files. Returns, for each such
// file, what of it is changed or left out.
std::vector<std::string> addImagesAndDatasets(RecipeDraft& draft, const std::vector<fs::path>& paths);

} // namespace burnish
