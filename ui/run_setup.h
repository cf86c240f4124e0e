#pragma once

#include "data/dataset.h"
#include "recipe/draft.h"
#include "ui/background_job.h"

namespace burnish {

// What the next run will be. Every change is checked in the background, and Start waits for the answer.
class RunSetup : public QObject {
    Q_OBJECT

public:
    RunSetup();

    // Starts afresh from the file: earlier choices no longer override it. An empty path is no recipe.
    void setRecipeFile(const fs::path& file);
    void setData(const std::vector<fs::path>& folders);
    void setModel(const std::string& model);
    void setSteps(int64_t steps);

    RecipeDraft draft() const;
    const fs::path& recipeFile() const { return m_recipeFile; }
    const std::string& model() const { return m_recipe.model.base; }
    int64_t steps() const { return m_steps > 0 ? m_steps : m_recipe.steps; } // 0 when the recipe counts epochs.
    const Recipe& recipe() const { return m_recipe; }                        // The last that resolved.
    const Dataset& dataset() const { return m_dataset; }
    QString dataName() const;
    bool isScanning() const { return m_scan.isRunning(); }
    bool isReady() const { return m_resolved && !isScanning() && !m_dataset.pictures.empty(); }

signals:
    void changed();
    void datasetChanged();
    void scanProgressed(int done, int total);
    void failed(const Error& error);

private:
    RecipeDraft draftWithoutSteps() const;
    void abandonScan();
    void check();
    void scan(const std::vector<DataSource>& sources);
    void setDataset(Dataset dataset);

    fs::path m_recipeFile;
    std::vector<fs::path> m_folders;
    std::string m_model;
    int64_t m_steps = 0;
    std::vector<fs::path> m_goodFolders; // A choice that fails gives way to the last that worked.
    std::string m_goodModel;

    Recipe m_recipe;
    bool m_resolved = false;
    std::vector<DataSource> m_scanned;
    Dataset m_dataset;
    BackgroundJob m_resolution;
    BackgroundJob m_scan;
};

} // namespace burnish
