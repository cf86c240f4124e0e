#pragma once

#include "session/dry_run.h"
#include "ui/data/dataset_editor.h"

namespace burnish {

// What the next run will be. Every change is checked in the background, and Start waits for the answer.
class RunSetup : public QObject {
    Q_OBJECT

public:
    RunSetup();

    // Starts afresh from the file: earlier choices no longer override it. An empty path is no recipe.
    void setRecipeFile(const fs::path& file);
    void setData(const std::vector<fs::path>& paths);
    // Gives up the pictures being scanned, for the last that worked.
    void dropData();
    void setModel(const std::string& model);
    void setSteps(int64_t steps);

    RecipeDraft draft() const;
    const fs::path& recipeFile() const { return m_recipeFile; }
    const std::string& model() const { return m_recipe.model.base; }
    int64_t steps() const { return m_steps > 0 ? m_steps : m_recipe.steps; } // 0 when the recipe counts epochs.
    Recipe recipe() const;                                                   // The last that resolved.
    OpenDataset& data() { return m_data; }
    DatasetEditor& editor() { return m_editor; }
    QString dataName() const;
    bool isResolved() const { return m_resolved; }
    bool isReady() const;

signals:
    void changed();
    void stepsChanged();
    void resolved(const ResolvedRecipe& resolved);
    void failed(const Error& error);

private:
    RecipeDraft draftOfChoices() const;
    void check();
    void adopt(const ResolvedRecipe& resolved);

    fs::path m_recipeFile;
    std::vector<fs::path> m_paths;
    std::string m_model;
    int64_t m_steps = 0;
    std::vector<fs::path> m_goodPaths; // A choice that fails gives way to the last that worked.
    std::string m_goodModel;
    std::vector<DataSource> m_setAside; // The sources of m_goodPaths, with what was left out of them.

    Recipe m_recipe;
    bool m_resolved = false;
    std::vector<DataSource> m_scanned; // As the recipe has them.
    OpenDataset m_data;
    DatasetEditor m_editor{m_data};
    BackgroundJob m_resolution;
};

} // namespace burnish
