#include "session/setup_state.h"

#include "core/text.h"

#include <algorithm>

namespace burnish {

void SetupState::replaceRecipe(RecipeEditor editor) {
    m_editor = std::move(editor);
    m_isModelFound = false;
    m_lastGoodModel.reset();
    m_lastGoodData.clear();
    setDatasets(m_editor.datasets());
}

void SetupState::restore(const SetupSnapshot& snapshot) {
    m_isPlanning = m_effects.plan = false;
    if (m_editor.restore(snapshot))
        onEdited();
}

void SetupState::setModel(const std::string& model) {
    m_lastGoodModel = m_lastGoodModel.value_or(m_editor.model());
    if (model != m_editor.model() && std::exchange(m_isModelFound, false))
        m_editor.stashComponents(m_editor.model());
    m_editor.setModel(model);
    requestPlan(Cause::Open);
}

void SetupState::openModelAndData(const OpenedPaths& paths, Datasets datasets) {
    if (!paths.model.empty())
        setModel(paths.model);
    if (paths.data.empty())
        return;
    const bool scanFailed = m_dataProblem && m_dataset == nullptr;
    const bool isRegularisation = datasets == Datasets::AddRegularisation;
    std::set<fs::path> unseen(paths.data.begin(), paths.data.end());
    std::vector<DataSource> sources;
    for (const DataSource& source : scanFailed ? m_lastGoodData : m_editor.datasets())
        if (unseen.erase(source.path) > 0) // One that is chosen again keeps its settings.
            sources.push_back(isRegularisation ? withRegularisation(source, true) : source);
        else if (datasets != Datasets::Replace)
            sources.push_back(source);
    const size_t kept = sources.size();
    for (const fs::path& path : paths.data) {
        if (unseen.erase(path) == 0)
            continue;
        const auto listed = std::ranges::find(paths.datasets, path, &DataSource::path);
        const bool isListed = listed != paths.datasets.end();
        const DataSource source = isListed ? *listed : m_editor.recallDataset(path);
        const bool keepsRole = datasets == Datasets::Replace || (isListed && !isRegularisation);
        sources.push_back(keepsRole ? source : withRegularisation(source, isRegularisation));
    }
    const bool adds = sources.size() > kept;
    setDatasets(std::move(sources));
    m_firstAdded = adds ? kept : 0;
}

void SetupState::removeDatasets(size_t first, size_t count) {
    m_lastGoodData = m_editor.datasets();
    const auto start = m_lastGoodData.begin() + static_cast<ptrdiff_t>(first);
    m_lastGoodData.erase(start, start + static_cast<ptrdiff_t>(count));
    if (std::ranges::count(m_lastGoodData, false, &DataSource::prior) == 1) // It gets all the steps.
        std::ranges::find(m_lastGoodData, false, &DataSource::prior)->share = 0;
    setDatasets(m_lastGoodData);
}

void SetupState::revertDatasets() {
    if (m_editor.datasets() == m_lastGoodData)
        m_lastGoodData.clear();
    setDatasets(m_lastGoodData);
}

// They are scanned once the plan is back, even if the paths are the same: the files may have changed.
void SetupState::setDatasets(std::vector<DataSource> sources) {
    m_editor.setDatasets(std::move(sources));
    m_firstAdded = 0;
    requestScan({});
    requestPlan(Cause::Open);
}

void SetupState::requestPlan(Cause cause) {
    if (cause == Cause::Open || !m_isPlanning)
        m_planCause = cause;
    m_isPlanning = m_effects.plan = true;
}

void SetupState::requestScan(std::vector<DataSource> sources) {
    m_effects.scan = m_scanned = std::move(sources);
    m_dataProblem.reset();
    onDatasetClosed();
}

// Images are shown in the buckets of the last resolved recipe, so there must have been one.
void SetupState::scanIfChanged() {
    const std::vector<DataSource>& sources = m_editor.datasets();
    if (!m_hasResolved || sources == m_scanned || std::ranges::count(sources, fs::path(), &DataSource::path) > 0)
        return;
    m_scanCause = m_planCause;
    requestScan(sources);
}

void SetupState::onPlanned(const ModelPlan& plan) {
    m_isPlanning = false;
    m_plan = plan;
    m_editor.setDefaults(plan.defaults);
    if (plan.problem && plan.layers.empty()) {
        onPlanFailed(*plan.problem);
        return;
    }
    m_isModelFound = true;
    m_lastGoodModel.reset();
    if (!plan.problem) {
        m_hasResolved = m_effects.resolved = true;
        scanIfChanged();
    } else if (m_planCause == Cause::Open) {
        m_effects.error = plan.problem;
    }
    updateLength();
}

void SetupState::onPlanFailed(const Error& error) {
    m_isPlanning = false;
    if (m_lastGoodModel && m_lastGoodModel != m_editor.model() && m_editor.stashComponents(*m_lastGoodModel)) {
        requestPlan(m_planCause); // The last model's components may be all that is wrong.
        return;
    }
    const bool wantsSettings = !error.wanted().empty(); // Such as a missing component.
    m_isModelFound = wantsSettings;
    const std::optional<std::string> lastGood = std::exchange(m_lastGoodModel, std::nullopt);
    if (m_planCause == Cause::Open && !wantsSettings)
        m_effects.error = error;
    else if (m_planCause == Cause::Open && lastGood) // Only on choosing it, so that later drops keep the page.
        m_effects.settingsWanted = true;

    if (lastGood && !wantsSettings) {
        m_editor.setModel(*lastGood);
        requestPlan(Cause::Edit);
        return;
    }
    m_plan = {.defaults = m_editor.choices().defaults(), .unusedKeys = m_plan.unusedKeys, .problem = error};
    m_length.reset();
    if (wantsSettings)
        scanIfChanged();
}

void SetupState::onScanned(const Dataset& dataset, std::vector<DataSource> sources) {
    if (const size_t added = std::exchange(m_firstAdded, 0); added > 0 && added < m_scanned.size()) {
        const fs::path path = m_scanned[added].path;
        if (!m_scanned[added].prior && // An empty folder is for the base model to fill.
            std::ranges::none_of(dataset.images, [&](const DatasetImage& image) { return image.source >= added; })) {
            m_lastGoodData.assign(m_scanned.begin(), m_scanned.begin() + static_cast<ptrdiff_t>(added));
            setDatasets(m_lastGoodData);
            m_effects.error =
                badInput(concat("There is no usable image in ", path, " that the run does not have already."),
                         "Check the path, or choose another.");
            return;
        }
        m_effects.addedDataset = path;
    }
    if (m_editor.datasets() == m_scanned) // What the Data page leaves out becomes part of the recipe.
        m_editor.updateDatasets(sources);
    m_lastGoodData = m_scanned = std::move(sources);
    m_dataset = &dataset;
    updateLength();
}

void SetupState::onScanFailed(const Error& error) {
    if (m_scanCause == Cause::Edit) {
        m_dataProblem = error;
        return;
    }
    revertDatasets();
    m_effects.error = error;
}

void SetupState::onDatasetClosed() {
    m_dataset = nullptr;
    m_length.reset();
}

void SetupState::updateLength() {
    m_length.reset();
    if (m_dataset == nullptr)
        return;
    m_dataProblem = m_plan.problem ? m_dataset->refusal() : refusalOf(*m_dataset, m_plan.resolved);
    try {
        if (!m_plan.problem && m_dataset->countWithRepeats() > 0)
            m_length = planLength(m_plan.resolved.recipe, *m_dataset);
    } catch (const Error& error) {
        m_dataProblem = error;
    }
}

std::optional<Error> SetupState::problem() const {
    if (!m_editor.invalidInputs().empty())
        return m_editor.invalidInputs().begin()->second.error;
    return m_plan.problem ? m_plan.problem : m_dataProblem;
}

std::string SetupState::dataName() const {
    constexpr size_t maxNamed = 3;
    std::vector<fs::path> names;
    for (const DataSource& source : m_scanned)
        if (!source.prior)
            names.push_back(source.path.filename());
    if (names.size() > maxNamed)
        return concat(m_scanned.front().path.parent_path().filename(), " (", counted(std::ssize(names), "item"), ")");
    return join(names, ", ");
}

} // namespace burnish
