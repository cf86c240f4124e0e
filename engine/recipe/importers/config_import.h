#pragma once

#include "recipe/recipe_draft.h"

#include <functional>

// Turns the training config of kohya's scripts, of their GUI or of OneTrainer into a recipe.
namespace burnish {

struct ConfigRequest {
    fs::path file;
    std::string model;          // These two replace the config's, unless they are empty.
    std::vector<fs::path> data; // They inherit the config's image settings.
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

// Whether the file is such a config, and not a dataset's TOML or a table of captions.
bool isTrainingConfig(const fs::path& file);

// Throws for an unsupported family or method.
ImportedConfig importConfig(const ConfigRequest& request);

} // namespace burnish
