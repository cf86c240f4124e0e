#pragma once

#include "recipe/changes.h"
#include "recipe/choices.h"
#include "session/inspection.h"
#include "session/plan.h"
#include "ui/data/dataset_editor.h"
#include "ui/data/former_datasets.h"

namespace burnish {

struct SetupEdits {
    std::vector<SettingChange> changes;
    RecipeDraft draft; // Makes them.
};

// What the next run will be. Every change is checked in the background, and Start waits for the answer.
class RunSetup : public QObject {
    Q_OBJECT

public:
    // Text that the user has typed and that cannot be taken. The recipe stays as it was, and Start waits.
    struct Complaint {
        std::string text;
        Error error;
    };
    static constexpr const char* wholeRecipe = ""; // The key of a complaint about the YAML.

    // All that is needed to bring it back at the next launch.
    struct Snapshot {
        std::string yaml;
        std::string faultyYaml; // As it was typed, if it cannot be taken.
        fs::path recipeFile;
        bool hasEdits = false;
        std::string formerDatasets;
    };
    enum class Datasets : std::uint8_t { Add, Replace };

    // `journal` is the folder that keeps the edits to captions.
    explicit RunSetup(const fs::path& journal);

    Snapshot snapshot() const;
    // A model or a dataset that has gone meanwhile stays chosen, since its drive may only be unplugged.
    void restore(const Snapshot& snapshot);
    // A recipe replaces all earlier choices. A model or images that fail give way to the last that worked.
    void open(const OpenedPaths& paths, Datasets datasets = Datasets::Add);
    void removeDatasets(size_t first, size_t count);
    void clear();
    void save(const fs::path& file);
    void setModel(const std::string& model);
    // Gives up the images being scanned, for the last that worked.
    void dropData();

    // Text that is refused puts the key back to `before`, since what was valid while it was typed was never meant.
    void set(const std::string& key, const std::string& text, const std::optional<Setting>& before = {});
    void reset(const std::string& key);
    void setGroups(std::vector<Group> groups);
    void setYaml(const std::string& yaml);
    // While YAML is being typed, and has not been handed over yet.
    void awaitYaml();
    // Has that YAML handed over now.
    void takeYaml();
    void markKept();
    // Why the devices could not take the run now, by its forecast. It may still be queued.
    void setRefusal(std::optional<Error> refusal);
    // While the run that was started from these settings trains.
    void setLocked(bool locked);

    const RecipeChoices& choices() const { return m_choices; }
    const std::map<std::string, Complaint>& complaints() const { return m_complaints; }
    const fs::path& recipeFile() const { return m_recipeFile; }
    bool wroteRecipeFile() const { return m_wroteRecipeFile; }
    const std::string& model() const { return m_choices.recipe().model.base; }
    OpenDataset& data() { return m_data; }
    DatasetEditor& editor() { return m_editor; }
    QString dataName() const;

    // These are as of the last check that has ended.
    const ModelPlan& plan() const { return m_plan; }
    const std::optional<LengthPlan>& length() const { return m_length; }
    std::optional<Error> problem() const;
    const std::optional<Error>& refusal() const { return m_refusal; }
    WantedSettings wanted() const;
    bool knowsLayers() const { return !m_plan.layers.empty(); } // Until then, the groups are another model's.

    // That no file, queue or run holds.
    bool hasEdits() const { return m_hasEdits; }
    bool isLocked() const { return m_locked; }
    bool isChecking() const { return m_check.isRunning() || m_opening.isRunning() || m_awaitsYaml; }
    bool isReady() const;

signals:
    void changed();
    void resolved(const ResolvedRecipe& resolved);
    void yamlWanted(); // At once.
    void saved(const fs::path& file);
    void datasetAdded(const fs::path& path);
    void failed(const Error& error);
    void settingsWanted(); // The model cannot be opened without them.

private:
    // What comes of an edit shows beside the form. What comes of a drop or a dialog is also reported.
    enum class Cause : std::uint8_t { Edit, Opening };

    void openModelAndData(const OpenedPaths& paths, Datasets datasets);
    void replaceChoices(RecipeChoices choices, const fs::path& file);
    void chooseBase(const std::string& model);
    bool setPartsAside(const std::string& ofModel);
    void setSources(std::vector<DataSource> sources);
    void edited();
    void check(Cause cause);
    void adopt(const ModelPlan& plan);
    void scanIfChanged();
    void refuseModel(const Error& error);
    void refuseData(const Error& error);
    bool addsNoImage() const;
    void takeData();
    void measure();

    RecipeChoices m_choices;
    std::map<std::string, Complaint> m_complaints;
    fs::path m_recipeFile;
    bool m_wroteRecipeFile = false;
    bool m_hasEdits = false;
    bool m_locked = false;
    bool m_awaitsYaml = false;
    bool m_hasResolved = false;
    Cause m_cause = Cause::Opening;
    Cause m_scanCause = Cause::Opening;
    std::optional<std::string> m_goodModel; // While another is on trial.
    std::vector<DataSource> m_goodData;
    FormerDatasets m_formerDatasets;
    std::map<std::string, std::vector<Setting>> m_partsSetAside; // By model, until it is chosen again.

    ModelPlan m_plan;
    std::optional<LengthPlan> m_length;
    std::optional<Error> m_dataProblem;
    std::optional<Error> m_refusal;
    size_t m_firstAdded = 0; // Of the sources being scanned, the first that has just been added to others; or 0.
    std::vector<DataSource> m_scanned;
    OpenDataset m_data;
    DatasetEditor m_editor;
    BackgroundJob m_opening;
    BackgroundJob m_check;
    BackgroundJob m_saving;
};

} // namespace burnish
