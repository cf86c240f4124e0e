#pragma once

#include "recipe/draft.h"

#include <functional>

// Turns the training config of kohya's scripts, of their GUI or of OneTrainer into a recipe.
namespace burnish {

struct ConfigRequest {
    fs::path file;
    std::string model;          // These two replace the config's, unless they are empty.
    std::vector<fs::path> data; // They take on its settings for images.
    std::vector<std::string> assignments;
    // Of an epoch, or 0 if it cannot tell. Asked only where a number of steps depends on it.
    std::function<int64_t(const std::vector<DataSource>&)> countItems;
    // Why the recipe's images would be refused, if they would. Asked only if they are all on this machine.
    std::function<std::string(const Recipe&)> findDataProblem;
    // The id of the family that a model's files show, or `auto` if they are not on this machine.
    std::function<std::string(const std::string& model)> familyIdOf;
};

struct ImportedConfig {
    std::string report; // Accounts for every key of the config.
    std::string yaml;   // Starts with the report, as comments.
};

// Whether this is meant as such a config, as against a dataset's TOML or a table of captions.
bool isTrainingConfig(const fs::path& file);

// Refuses one whose family or method Burnish lacks.
ImportedConfig importConfig(const ConfigRequest& request);

} // namespace burnish
