#include "ui/run_setup.h"

#include "core/text.h"
#include "ui/conversions.h"

namespace burnish {

RunSetup::RunSetup() {
    connect(&m_resolution, &BackgroundJob::failed, this, [this](const Error& error) {
        if (m_model != m_goodModel)
            setModel(m_goodModel);
        else if (m_paths != m_goodPaths)
            dropData();
        emit failed(error);
    });
    connect(&m_data, &OpenDataset::failed, this, [this](const Error& error) {
        dropData();
        emit failed(error);
    });
    connect(&m_data, &OpenDataset::scanned, this, [this] {
        m_goodPaths = m_paths;
        m_setAside = m_data.sources();
    });
    connect(&m_data, &OpenDataset::edited, this, [this] {
        if (!m_data.isScanning() && !m_data.pictures().empty())
            m_setAside = m_data.sources();
    });
    for (const auto signal : {&OpenDataset::closed, &OpenDataset::started, &OpenDataset::scanned, &OpenDataset::edited})
        connect(&m_data, signal, this, &RunSetup::changed);
    connect(&m_editor, &DatasetEditor::failed, this, &RunSetup::failed);
    check();
}

void RunSetup::setRecipeFile(const fs::path& file) {
    m_recipeFile = file;
    m_model = m_goodModel = "";
    m_goodPaths.clear();
    m_steps = 0;
    setData({});
    m_setAside.clear();
}

// The check then scans afresh, even the same paths, whose files may have changed.
void RunSetup::setData(const std::vector<fs::path>& paths) {
    m_paths = paths;
    m_scanned.clear();
    m_data.close();
    check();
}

void RunSetup::dropData() {
    if (m_paths != m_goodPaths) {
        setData(m_goodPaths);
        return;
    }
    m_paths = m_goodPaths = {};
    m_scanned.clear();
    m_data.close();
}

void RunSetup::setModel(const std::string& model) {
    m_model = model;
    check();
}

void RunSetup::setSteps(int64_t steps) {
    m_steps = steps; // The box's range keeps it valid, so Start need not wait for a check.
    emit stepsChanged();
}

RecipeDraft RunSetup::draft() const {
    RecipeDraft draft = draftOfChoices();
    if (m_steps > 0)
        draft.addLiteral("steps", std::to_string(m_steps), "The steps");
    const std::vector<DataSource> sources = m_data.sources();
    for (size_t index = 0; index < sources.size(); ++index)
        if (sources[index].leaveOut != m_scanned.at(index).leaveOut)
            draft.addList(concat("data.", index, ".leave_out"), sources[index].leaveOut, "The pictures left out");
    return draft;
}

RecipeDraft RunSetup::draftOfChoices() const {
    RecipeDraft draft;
    if (!m_recipeFile.empty())
        draft.addFile(m_recipeFile);
    if (!m_model.empty())
        draft.addLiteral("model.base", m_model, "The model");
    if (!m_paths.empty())
        draft.addData(m_paths);
    return draft;
}

Recipe RunSetup::recipe() const {
    Recipe recipe = m_recipe;
    if (m_steps > 0) {
        recipe.steps = m_steps;
        recipe.epochs = 0;
    }
    return recipe;
}

QString RunSetup::dataName() const {
    constexpr size_t namedAtMost = 3;
    if (m_scanned.size() > namedAtMost)
        return toQt(
            concat(m_scanned.front().path.parent_path().filename(), " (", counted(std::ssize(m_scanned), "item"), ")"));
    QStringList names;
    for (const DataSource& source : m_scanned)
        names << toQt(source.path.filename());
    return names.join(", ");
}

bool RunSetup::isReady() const {
    return m_resolved && !m_data.isScanning() && !m_editor.isSaving() && m_data.dataset().itemsPerEpoch() > 0;
}

void RunSetup::check() {
    m_resolved = false;
    m_resolution.start([draft = draftOfChoices()](const auto&) { return resolveRecipe(draft); },
                       [this](const ResolvedRecipe& result) { adopt(result); });
    emit changed();
}

void RunSetup::adopt(const ResolvedRecipe& resolved) {
    m_recipe = resolved.recipe;
    m_resolved = true;
    m_goodModel = m_model;
    emit this->resolved(resolved);
    if (m_recipe.data != m_scanned) {
        std::vector<DataSource> sources = m_scanned = m_recipe.data;
        for (DataSource& source : sources)
            if (const auto earlier = std::ranges::find(m_setAside, source.path, &DataSource::path);
                earlier != m_setAside.end())
                source.leaveOut = earlier->leaveOut;
        m_data.scan(std::move(sources));
    }
    emit changed();
}

} // namespace burnish
