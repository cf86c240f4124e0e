#include "ui/run_setup.h"

#include "session/inspection.h"
#include "ui/conversions.h"

namespace burnish {

RunSetup::RunSetup() {
    connect(&m_scan, &BackgroundJob::progressed, this, &RunSetup::scanProgressed);
    connect(&m_resolution, &BackgroundJob::failed, this, [this](const Error& error) {
        if (m_model != m_goodModel)
            setModel(m_goodModel);
        emit failed(error);
    });
    connect(&m_scan, &BackgroundJob::failed, this, [this](const Error& error) {
        if (m_folders != m_goodFolders)
            setData(m_goodFolders);
        else
            abandonScan();
        emit failed(error);
    });
    check();
}

void RunSetup::setRecipeFile(const fs::path& file) {
    m_recipeFile = file;
    m_model = m_goodModel = "";
    m_folders = m_goodFolders = {};
    m_steps = 0;
    abandonScan();
    check();
}

void RunSetup::setData(const std::vector<fs::path>& folders) {
    m_folders = folders;
    abandonScan();
    check();
}

void RunSetup::setModel(const std::string& model) {
    m_model = model;
    check();
}

void RunSetup::setSteps(int64_t steps) {
    m_steps = steps; // The box's range keeps it valid, so Start need not wait for a check.
}

RecipeDraft RunSetup::draft() const {
    RecipeDraft draft = draftWithoutSteps();
    if (m_steps > 0)
        draft.addLiteral("steps", std::to_string(m_steps), "The steps");
    return draft;
}

RecipeDraft RunSetup::draftWithoutSteps() const {
    RecipeDraft draft;
    if (!m_recipeFile.empty())
        draft.addFile(m_recipeFile);
    if (!m_model.empty())
        draft.addLiteral("model.base", m_model, "The model");
    if (!m_folders.empty())
        draft.addData(m_folders);
    return draft;
}

QString RunSetup::dataName() const {
    QStringList names;
    for (const DataSource& source : m_scanned)
        names << toQt(source.path.filename());
    return names.join(", ");
}

// The next check then scans afresh, even the same folders, whose files may have changed.
void RunSetup::abandonScan() {
    m_scan.cancel();
    m_scanned.clear();
    setDataset({});
}

void RunSetup::check() {
    m_resolved = false;
    m_resolution.start([draft = draftWithoutSteps()](const auto&) { return resolveRecipe(draft); },
                       [this](const Recipe& recipe) {
                           m_recipe = recipe;
                           m_resolved = true;
                           m_goodModel = m_model;
                           if (recipe.data != m_scanned)
                               scan(recipe.data);
                           emit changed();
                       });
    emit changed();
}

void RunSetup::scan(const std::vector<DataSource>& sources) {
    m_scanned = sources;
    m_scan.start([sources](const BackgroundJob::Progress& progress) { return scanDataset(sources, progress); },
                 [this](const Dataset& dataset) {
                     m_goodFolders = m_folders;
                     setDataset(dataset);
                 });
    setDataset({});
}

void RunSetup::setDataset(Dataset dataset) {
    m_dataset = std::move(dataset);
    emit datasetChanged();
    emit changed();
}

} // namespace burnish
