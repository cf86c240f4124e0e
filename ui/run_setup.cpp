#include "ui/run_setup.h"

#include "core/text.h"
#include "hub/model_headers.h"

namespace burnish {

RunSetup::RunSetup(const fs::path& journal) : m_editor(m_data, journal) {
    connect(&m_planning, &BackgroundJob::failed, this, [this](const Error& error) {
        m_state.onPlanFailed(error);
        applyEffects();
    });
    connect(&m_data, &DatasetDocument::failed, this, [this](const Error& error) {
        m_state.onScanFailed(error);
        applyEffects();
    });
    connect(&m_data, &DatasetDocument::scanned, this, &RunSetup::onDatasetChanged);
    connect(&m_data, &DatasetDocument::edited, this, &RunSetup::onDatasetChanged);
    connect(&m_data, &DatasetDocument::closed, this, [this] { m_state.onDatasetClosed(); });
    connect(&m_data, &DatasetDocument::closed, this, &RunSetup::changed);
    connect(&m_data, &DatasetDocument::started, this, &RunSetup::changed);
    connect(&m_editor, &DatasetEditor::failed, this, &RunSetup::failed);
    connect(&m_loading, &BackgroundJob::failed, this, &RunSetup::changed);
    connect(&m_loading, &BackgroundJob::failed, this, &RunSetup::failed);
    connect(&m_saving, &BackgroundJob::failed, this, &RunSetup::failed);
    applyEffects();
}

void RunSetup::applyEffects() {
    const SetupEffects effects = m_state.takeEffects();
    if (effects.plan) // First, so that isChecking() holds for whoever hears the signals below.
        m_planning.start(
            [choices = choices(), isRemote = !m_machine.empty()](const auto& progress) {
                const RecipeDraft draft = choices.draft();
                const auto plan = [&] { return planModel(draft); };
                return isRemote ? withModelHeaders(draft.model(), [&] { progress(0, 0); }, plan) : plan();
            },
            [this](const ModelPlan& plan) {
                m_state.onPlanned(plan);
                applyEffects();
            });
    if (effects.resolved)
        emit resolved(plan().resolved);
    if (effects.scan && effects.scan->empty())
        m_data.close();
    else if (effects.scan)
        m_data.scan(*effects.scan);
    emit changed();
    if (effects.error)
        emit failed(*effects.error);
    if (effects.settingsWanted)
        emit settingsWanted();
    if (!effects.addedDataset.empty())
        emit datasetAdded(effects.addedDataset);
}

void RunSetup::onDatasetChanged() {
    if (!m_data.isScanning() && !m_data.images().empty())
        m_state.onScanned(m_data.dataset(), m_data.sources());
    applyEffects();
}

void RunSetup::restore(const SetupSnapshot& snapshot) {
    m_planning.cancel();
    m_state.restore(snapshot);
    applyEffects();
}

void RunSetup::open(const OpenedPaths& paths, SetupState::Datasets datasets) {
    flushYaml();
    m_locked = false;
    if (paths.recipe.empty())
        m_state.openModelAndData(paths, datasets);
    else
        m_loading.start(
            [paths, defaults = choices().defaults()](const auto&) { return RecipeEditor::load(paths, defaults); },
            [this, paths](const RecipeEditor& loaded) {
                m_state.replaceRecipe(loaded);
                if (!paths.imported) // An imported config holds them already.
                    m_state.openModelAndData(paths, SetupState::Datasets::Replace);
                applyEffects();
            });
    applyEffects();
}

void RunSetup::clear() {
    flushYaml();
    m_locked = false;
    m_loading.cancel();
    m_state.replaceRecipe(RecipeEditor({{}, choices().defaults()}));
    applyEffects();
}

void RunSetup::save(const fs::path& file) {
    flushYaml();
    if (!invalidInputs().empty()) {
        emit failed(badInput(concat(file, " was not saved. ", problem()->problem()), problem()->remedy()));
        return;
    }
    m_saving.perform([file, yaml = choices().yaml()] { writeDurably(file, yaml); },
                     [this, file] {
                         m_state.editor().markSaved(file);
                         emit saved(file);
                         emit changed();
                     });
}

void RunSetup::setModel(const std::string& model) {
    flushYaml();
    m_state.setModel(model);
    applyEffects();
}

void RunSetup::setMachine(const std::string& name) {
    if (std::exchange(m_machine, name).empty() != name.empty())
        editRecipe([](RecipeEditor&) {});
}

void RunSetup::removeDatasets(size_t first, size_t count) {
    flushYaml();
    m_state.removeDatasets(first, count);
    applyEffects();
}

void RunSetup::revertDatasets() {
    m_state.revertDatasets();
    applyEffects();
}

void RunSetup::editRecipe(const std::function<void(RecipeEditor&)>& edit) {
    flushYaml();
    edit(m_state.editor());
    m_state.onEdited();
    applyEffects();
}

void RunSetup::set(const std::string& key, const std::string& text, const std::optional<Setting>& before) {
    editRecipe([&](RecipeEditor& recipe) { recipe.set(key, text, before); });
}

void RunSetup::editDatasets(size_t first, size_t count, const DatasetEdit& edit) {
    editRecipe([&](RecipeEditor& recipe) { recipe.editDatasets(first, count, edit); });
}

void RunSetup::reset(const std::string& key) {
    editRecipe([&](RecipeEditor& recipe) { recipe.reset(key); });
}

void RunSetup::setPrompts(std::vector<SamplePrompt> prompts) {
    editRecipe([&](RecipeEditor& recipe) { recipe.setPrompts(std::move(prompts)); });
}

void RunSetup::setAdapters(std::vector<FrozenAdapterSettings> adapters) {
    editRecipe([&](RecipeEditor& recipe) { recipe.setAdapters(std::move(adapters)); });
}

void RunSetup::setGroups(std::vector<Group> groups) {
    editRecipe([&](RecipeEditor& recipe) { recipe.setGroups(std::move(groups)); });
}

void RunSetup::setYaml(const std::string& yaml) {
    m_isYamlPending = false;
    if (m_state.editor().setYaml(yaml))
        m_state.onEdited();
    applyEffects();
}

void RunSetup::markUsed() {
    m_state.editor().markUsed();
    emit changed();
}

void RunSetup::markYamlPending() {
    m_isYamlPending = true;
    emit changed();
}

void RunSetup::flushYaml() {
    if (m_isYamlPending)
        emit yamlFlushRequested();
}

void RunSetup::setRefusal(std::optional<Error> refusal) {
    if (std::exchange(m_refusal, std::move(refusal)) || m_refusal)
        emit changed();
}

void RunSetup::setLocked(bool locked) {
    if (std::exchange(m_locked, locked) != locked)
        emit changed();
}

} // namespace burnish
