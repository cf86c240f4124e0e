#pragma once

#include "session/plan_views.h"
#include "session/recipe_editor.h"

#include <utility>

namespace burnish {

// What a SetupState needs its owner to do or to report.
struct SetupEffects {
    bool plan = false; // Run planModel(), superseding any run in flight, and call onPlanned() or onPlanFailed().
    std::optional<std::vector<DataSource>> scan; // Close the dataset, and scan these if there are any.
    bool resolved = false;                       // plan().resolved is new.
    bool settingsWanted = false;                 // The model that was just chosen cannot open without more settings.
    std::optional<Error> error;
    fs::path addedDataset;
};

// The next run's recipe with its plan. A model or a dataset that fails to open falls back to the last one that worked.
// It never touches the disk: after each call, the owner carries out takeEffects() and reports the results back.
class SetupState {
public:
    enum class Datasets : std::uint8_t { Add, AddRegularisation, Replace };

    SetupEffects takeEffects() { return std::exchange(m_effects, {}); }

    // Call onEdited() after changing a setting through it.
    RecipeEditor& editor() { return m_editor; }
    const RecipeEditor& editor() const { return m_editor; }
    void onEdited() { requestPlan(Cause::Edit); }

    // Discards all earlier choices.
    void replaceRecipe(RecipeEditor editor);
    // A missing model or dataset stays chosen, since its drive may only be unplugged. Cancel any planModel() first.
    void restore(const SetupSnapshot& snapshot);
    void setModel(const std::string& model);
    void openModelAndData(const OpenedPaths& paths, Datasets datasets);
    void removeDatasets(size_t first, size_t count);
    // Cancels the scan, and reverts to the last datasets that worked.
    void revertDatasets();

    void onPlanned(const ModelPlan& plan);
    void onPlanFailed(const Error& error);
    // Also after an edit of the dataset, which must stay alive until onDatasetClosed(). `sources` say what is left out.
    void onScanned(const Dataset& dataset, std::vector<DataSource> sources);
    void onScanFailed(const Error& error);
    void onDatasetClosed();

    // As of the last results that were reported.
    const ModelPlan& plan() const { return m_plan; }
    const std::optional<LengthPlan>& length() const { return m_length; }
    std::optional<Error> problem() const;
    std::string dataName() const;

private:
    // An error after an edit only shows beside the form. One after a drop or a dialog is also reported.
    enum class Cause : std::uint8_t { Edit, Open };

    void setDatasets(std::vector<DataSource> sources);
    void requestPlan(Cause cause);
    void requestScan(std::vector<DataSource> sources);
    void scanIfChanged();
    void updateLength();

    RecipeEditor m_editor;
    SetupEffects m_effects{.plan = true};

    ModelPlan m_plan;
    bool m_isPlanning = true;
    bool m_hasResolved = false;
    bool m_isModelFound = false; // Otherwise its parts may be meant for the next one chosen, as after it has moved.
    Cause m_planCause = Cause::Open;
    std::optional<std::string> m_lastGoodModel; // Only while another is being opened.

    const Dataset* m_dataset = nullptr; // Null until a scan has finished.
    std::vector<DataSource> m_scanned;
    size_t m_firstAdded = 0; // Index in m_scanned of the first dataset just added to existing ones; or 0.
    Cause m_scanCause = Cause::Open;
    std::vector<DataSource> m_lastGoodData;
    std::optional<Error> m_dataProblem;
    std::optional<LengthPlan> m_length;
};

} // namespace burnish
