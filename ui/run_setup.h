#pragma once

#include "recipe/choices.h"
#include "session/inspection.h"
#include "session/plan.h"
#include "ui/data/dataset_editor.h"

namespace burnish {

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

    RunSetup();

    // A recipe replaces all earlier choices. A model or pictures that fail give way to the last that worked.
    void open(const OpenedPaths& paths);
    void clear();
    void save(const fs::path& file);
    void setModel(const std::string& model);
    // Gives up the pictures being scanned, for the last that worked.
    void dropData();

    // Text that is refused puts the key back to `before`, since what was valid while it was typed was never meant.
    void set(const std::string& key, const std::string& text, const std::optional<Setting>& before = {});
    void reset(const std::string& key);
    void setGroups(std::vector<Group> groups);
    void setYaml(const std::string& yaml);
    // While YAML is being typed, and has not been handed over yet.
    void awaitYaml();
    void markKept();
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
    void failed(const Error& error);
    void settingsWanted(); // The model cannot be opened without them.

private:
    // What comes of an edit shows beside the form. What comes of a drop or a dialog is also reported.
    enum class Cause : std::uint8_t { Edit, Opening };

    void takeYaml();
    void openModelAndData(const OpenedPaths& paths);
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
    std::map<std::string, std::vector<Setting>> m_partsSetAside; // By model, until it is chosen again.

    ModelPlan m_plan;
    std::optional<LengthPlan> m_length;
    std::optional<Error> m_dataProblem;
    std::vector<DataSource> m_scanned;
    OpenDataset m_data;
    DatasetEditor m_editor{m_data};
    BackgroundJob m_opening;
    BackgroundJob m_check;
    BackgroundJob m_saving;
};

} // namespace burnish
