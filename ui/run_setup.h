#pragma once

#include "recipe/recipe_diff.h"
#include "session/setup_state.h"
#include "ui/data/dataset_editor.h"

namespace burnish {

// How the set-up differs from what it was when it started a run.
struct SetupEdits {
    std::vector<SettingChange> changes;
    RecipeDraft draft; // Applies them.
};

// Drives a SetupState for the window: runs its planning, scanning and file access in the background, and emits signals.
class RunSetup : public QObject {
    Q_OBJECT

public:
    // `journal` is the folder that keeps the undo history of captions.
    explicit RunSetup(const fs::path& journal);

    SetupSnapshot snapshot() const { return m_state.editor().snapshot(); }
    void restore(const SetupSnapshot& snapshot);
    // A recipe replaces all earlier choices.
    void open(const OpenedPaths& paths, SetupState::Datasets datasets = SetupState::Datasets::Add);
    void clear();
    void save(const fs::path& file);
    void setModel(const std::string& model);
    // The other machine that trains, or nothing. It downloads hub models itself, so they are planned by their headers.
    void setMachine(const std::string& name);
    void removeDatasets(size_t first, size_t count);
    void editDatasets(size_t first, size_t count, const DatasetEdit& edit);
    void revertDatasets();
    void set(const std::string& key, const std::string& text, const std::optional<Setting>& before = {});
    void reset(const std::string& key);
    void setPrompts(std::vector<SamplePrompt> prompts);
    void setAdapters(std::vector<FrozenAdapterSettings> adapters);
    void setGroups(std::vector<Group> groups);
    void setYaml(const std::string& yaml);
    void markUsed();

    // YAML is being typed, and setYaml() will follow after a pause.
    void markYamlPending();
    // Submits pending YAML now. Otherwise it would arrive a moment later, and undo the next change.
    void flushYaml();
    // Why the forecast says that the run does not fit the devices now. It may still be queued.
    void setRefusal(std::optional<Error> refusal);
    // Locked while the run that was started from these settings trains.
    void setLocked(bool locked);

    const RecipeChoices& choices() const { return m_state.editor().choices(); }
    const std::map<std::string, InvalidInput>& invalidInputs() const { return m_state.editor().invalidInputs(); }
    const fs::path& recipeFile() const { return m_state.editor().file(); }
    bool wroteRecipeFile() const { return m_state.editor().wroteFile(); }
    bool hasEdits() const { return m_state.editor().hasEdits(); }
    const std::string& model() const { return m_state.editor().model(); }
    const std::string& machine() const { return m_machine; }
    DatasetDocument& data() { return m_data; }
    DatasetEditor& editor() { return m_editor; }
    QString dataName() const { return QString::fromStdString(m_state.dataName()); }

    const ModelPlan& plan() const { return m_state.plan(); }
    const std::optional<LengthPlan>& length() const { return m_state.length(); }
    std::optional<Error> problem() const { return m_state.problem(); }
    const std::optional<Error>& refusal() const { return m_refusal; }
    WantedSettings wanted() const { return plan().problem ? plan().problem->wanted() : WantedSettings(); }
    bool knowsLayers() const { return !plan().layers.empty(); } // Until then, the groups are another model's.

    bool isLocked() const { return m_locked; }
    bool isCaptioning() const { return m_editor.isCaptioning(); }
    bool isChecking() const { return m_planning.isRunning() || m_loading.isRunning() || m_isYamlPending; }
    bool isReady() const { return !isChecking() && !problem() && length() && !m_editor.isSaving() && !isCaptioning(); }

signals:
    void changed();
    void resolved(const ResolvedRecipe& resolved);
    void yamlFlushRequested();
    void saved(const fs::path& file);
    void datasetAdded(const fs::path& path);
    void failed(const Error& error);
    void settingsWanted(); // The model cannot be opened without them.

private:
    void editRecipe(const std::function<void(RecipeEditor&)>& edit);
    void onDatasetChanged();
    void applyEffects();

    SetupState m_state;
    std::string m_machine;
    std::optional<Error> m_refusal;
    bool m_locked = false;
    bool m_isYamlPending = false;
    DatasetDocument m_data;
    DatasetEditor m_editor;
    BackgroundJob m_loading;
    BackgroundJob m_planning;
    BackgroundJob m_saving;
};

} // namespace burnish
