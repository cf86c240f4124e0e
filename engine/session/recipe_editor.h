#pragma once

#include "recipe/recipe_choices.h"
#include "session/setup_queries.h"

namespace burnish {

// Text that the user typed and that failed validation. The recipe keeps its last valid value.
struct InvalidInput {
    std::string text;
    Error error;
};

// Everything needed to restore the set-up at the next launch.
struct SetupSnapshot {
    std::string yaml;
    std::string invalidYaml; // As typed, if it does not parse.
    fs::path recipeFile;
    bool hasEdits = false;
    std::string removedDatasets; // As YAML.
};

// Regularisation images have no share of the steps, and must not teach the trigger.
DataSource withRegularisation(DataSource source, bool isRegularisation);

using DatasetEdit = std::function<void(DataSource&)>;

// The recipe being edited, with its file, any invalid input, and the settings of models and datasets chosen earlier.
class RecipeEditor {
public:
    static constexpr const char* yamlKey = ""; // Stands for the whole YAML text in invalidInputs().

    RecipeEditor() = default;
    explicit RecipeEditor(RecipeChoices choices) : m_choices(std::move(choices)) {}
    // Reads `paths.recipe` from disk, or takes the imported config.
    static RecipeEditor load(const OpenedPaths& paths, const Recipe& defaults);

    SetupSnapshot snapshot() const;
    // These two return false if no YAML was valid, so that the recipe is unchanged.
    bool restore(const SetupSnapshot& snapshot);
    bool setYaml(const std::string& yaml);
    // Invalid text reverts the key to `before`, not to whichever prefix was last valid during typing.
    void set(const std::string& key, const std::string& text, const std::optional<Setting>& before = {});
    void reset(const std::string& key);
    void setPrompts(std::vector<SamplePrompt> prompts);
    void setAdapters(std::vector<FrozenAdapterSettings> adapters);
    void setGroups(std::vector<Group> groups);
    void setDefaults(Recipe defaults);

    // Restores any components (VAE, text encoders, frozen adapters) that were stashed for this model.
    void setModel(const std::string& model);
    // Clears the chosen components until `owner` is chosen again. False if there are none, or it has a stash already.
    bool stashComponents(const std::string& owner);

    // Remembers the settings of each dataset that this removes.
    void setDatasets(std::vector<DataSource> sources);
    void editDatasets(size_t first, size_t count, const DatasetEdit& edit);
    // For the same datasets, once images have been left out or put back.
    void updateDatasets(std::vector<DataSource> sources) { m_choices.setData(std::move(sources)); }
    // With the trigger words, repeats and left-out images that it had when it was last removed.
    DataSource recallDataset(const fs::path& path) const;

    void markSaved(const fs::path& file);
    // A run or the queue now holds the edits. A recipe file stays out of date until it is saved.
    void markUsed() { m_hasEdits = m_hasEdits && !m_file.empty(); }

    const RecipeChoices& choices() const { return m_choices; }
    const std::string& model() const { return m_choices.recipe().model.base; }
    const std::vector<DataSource>& datasets() const { return m_choices.recipe().data; }
    const std::map<std::string, InvalidInput>& invalidInputs() const { return m_invalidInputs; } // By key.
    const fs::path& file() const { return m_file; }
    bool wroteFile() const { return m_wroteFile; }
    bool hasEdits() const { return m_hasEdits; } // Edits not yet saved to a file, the queue or a run.

private:
    struct Components {
        std::map<std::string, std::string> parts; // By key.
        std::optional<std::vector<FrozenAdapterSettings>> adapters;
    };

    void beginEdit(const std::string& key);
    void clearInvalidInputs(std::string_view keyPrefix);

    RecipeChoices m_choices;
    std::map<std::string, InvalidInput> m_invalidInputs;
    fs::path m_file;
    bool m_wroteFile = false;
    bool m_hasEdits = false;
    std::map<std::string, Components> m_stashedComponents; // By model.
    std::vector<DataSource> m_removedDatasets;             // Oldest first.
};

} // namespace burnish
