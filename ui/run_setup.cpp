#include "ui/run_setup.h"

#include "core/text.h"
#include "ui/conversions.h"
#include "ui/setup/setting_words.h"

namespace burnish {

RunSetup::RunSetup() {
    connect(&m_check, &BackgroundJob::failed, this, &RunSetup::refuseModel);
    connect(&m_opening, &BackgroundJob::failed, this, &RunSetup::changed);
    connect(&m_data, &OpenDataset::failed, this, &RunSetup::refuseData);
    connect(&m_data, &OpenDataset::scanned, this, &RunSetup::takeData);
    connect(&m_data, &OpenDataset::edited, this, &RunSetup::takeData);
    connect(&m_data, &OpenDataset::closed, this, [this] { m_length.reset(); });
    for (const auto signal : {&OpenDataset::closed, &OpenDataset::started, &OpenDataset::scanned, &OpenDataset::edited})
        connect(&m_data, signal, this, &RunSetup::changed);
    connect(&m_editor, &DatasetEditor::failed, this, &RunSetup::failed);
    for (const BackgroundJob* job : {&m_opening, &m_saving})
        connect(job, &BackgroundJob::failed, this, &RunSetup::failed);
    check(Cause::Opening);
}

// Otherwise it would come a moment later, and undo the next change.
void RunSetup::takeYaml() {
    if (m_awaitsYaml)
        emit yamlWanted();
}

void RunSetup::open(const OpenedPaths& paths) {
    takeYaml();
    m_locked = false;
    if (paths.recipe.empty()) {
        openModelAndData(paths);
        return;
    }
    m_opening.start(
        [paths, defaults = m_choices.defaults()](const auto&) {
            RecipeDraft draft;
            if (paths.imported)
                draft.addText(paths.imported->yaml, paths.recipe);
            else
                draft.addFile(paths.recipe);
            return RecipeChoices(draft, defaults);
        },
        [this, paths](const RecipeChoices& choices) {
            replaceChoices(choices, paths.imported ? fs::path() : paths.recipe); // Save must spare the config.
            m_hasEdits = paths.imported.has_value();
            if (paths.imported)
                emit changed();
            else
                openModelAndData(paths);
        });
    emit changed();
}

void RunSetup::openModelAndData(const OpenedPaths& paths) {
    if (!paths.model.empty())
        setModel(paths.model);
    if (paths.data.empty())
        return;
    std::map<fs::path, DataSource> earlier; // Pictures that are chosen again keep their settings.
    for (const DataSource& source : m_goodData)
        earlier[source.path] = source;
    std::vector<DataSource> sources;
    sources.reserve(paths.data.size());
    for (const fs::path& path : paths.data)
        sources.push_back(earlier.contains(path) ? earlier[path] : DataSource{path});
    setSources(std::move(sources));
}

void RunSetup::clear() {
    takeYaml();
    m_locked = false;
    m_opening.cancel();
    replaceChoices({{}, m_choices.defaults()}, {});
}

void RunSetup::replaceChoices(RecipeChoices choices, const fs::path& file) {
    m_choices = std::move(choices);
    m_recipeFile = file;
    m_wroteRecipeFile = m_hasEdits = false;
    m_complaints.clear();
    m_goodModel.reset();
    m_partsSetAside.clear();
    m_goodData.clear();
    setSources(m_choices.recipe().data);
}

void RunSetup::save(const fs::path& file) {
    takeYaml();
    if (!m_complaints.empty()) {
        emit failed(badInput(concat(file, " was not saved. ", problem()->problem()), problem()->remedy()));
        return;
    }
    m_saving.perform([file, yaml = m_choices.yaml()] { writeDurably(file, yaml); },
                     [this, file] {
                         m_recipeFile = file;
                         m_wroteRecipeFile = true;
                         m_hasEdits = false;
                         emit saved(file);
                         emit changed();
                     });
}

void RunSetup::setModel(const std::string& model) {
    takeYaml();
    m_goodModel = m_goodModel.value_or(this->model());
    chooseBase(model);
    check(Cause::Opening);
}

void RunSetup::chooseBase(const std::string& model) {
    if (const auto own = m_partsSetAside.extract(model)) {
        if (model != this->model())
            setPartsAside(this->model());
        for (const Setting& part : own.mapped())
            m_choices.set(part.key, part.text);
    }
    m_choices.set("model.base", model);
}

// False if there are none, or if that has been done already.
bool RunSetup::setPartsAside(const std::string& ofModel) {
    std::vector<Setting> parts = m_choices.settings();
    std::erase_if(parts, [](const Setting& setting) { return !namesPartOfModel(setting) || setting.text.empty(); });
    if (!m_partsSetAside.emplace(ofModel, parts).second)
        return false;
    for (const Setting& part : parts)
        m_choices.reset(part.key);
    return !parts.empty();
}

// The check then scans afresh, even the same paths, whose files may have changed.
void RunSetup::setSources(std::vector<DataSource> sources) {
    m_choices.setData(std::move(sources));
    std::erase_if(m_complaints, [](const auto& entry) { return entry.first.starts_with("data."); });
    m_scanned.clear();
    m_dataProblem.reset();
    m_data.close();
    check(Cause::Opening);
}

void RunSetup::dropData() {
    if (m_choices.recipe().data == m_goodData)
        m_goodData.clear();
    setSources(m_goodData);
}

void RunSetup::set(const std::string& key, const std::string& text, const std::optional<Setting>& before) {
    takeYaml();
    m_complaints.erase(key);
    m_complaints.erase(wholeRecipe);
    try {
        m_choices.set(key, text);
    } catch (const Error& error) {
        m_complaints.emplace(key, Complaint{text, error});
        if (before && before->isChosen)
            m_choices.set(key, before->text);
        else if (before)
            m_choices.reset(key);
    }
    edited();
}

void RunSetup::reset(const std::string& key) {
    takeYaml();
    m_complaints.erase(key);
    m_complaints.erase(wholeRecipe);
    m_choices.reset(key);
    edited();
}

void RunSetup::setGroups(std::vector<Group> groups) {
    takeYaml();
    std::erase_if(m_complaints,
                  [](const auto& entry) { return entry.first.starts_with("groups.") || entry.first == wholeRecipe; });
    m_choices.setGroups(std::move(groups));
    edited();
}

void RunSetup::awaitYaml() {
    m_awaitsYaml = true;
    emit changed();
}

void RunSetup::setYaml(const std::string& yaml) {
    m_awaitsYaml = false;
    m_complaints.clear();
    try {
        RecipeDraft draft;
        draft.addTyped(yaml, "The recipe");
        m_choices = RecipeChoices(draft, m_choices.defaults());
        edited();
    } catch (const Error& error) {
        m_complaints.emplace(wholeRecipe, Complaint{yaml, error});
        emit changed();
    }
}

void RunSetup::edited() {
    m_hasEdits = true;
    check(Cause::Edit);
}

void RunSetup::markKept() {
    m_hasEdits = m_hasEdits && !m_recipeFile.empty(); // A file is behind until it is saved.
    emit changed();
}

void RunSetup::setLocked(bool locked) {
    if (std::exchange(m_locked, locked) != locked)
        emit changed();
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

std::optional<Error> RunSetup::problem() const {
    if (!m_complaints.empty())
        return m_complaints.begin()->second.error;
    return m_plan.problem ? m_plan.problem : m_dataProblem;
}

WantedSettings RunSetup::wanted() const {
    return m_plan.problem ? m_plan.problem->wanted() : WantedSettings();
}

bool RunSetup::isReady() const {
    return !isChecking() && !problem() && m_length && !m_data.isScanning() && !m_editor.isSaving();
}

void RunSetup::check(Cause cause) {
    if (cause == Cause::Opening || !m_check.isRunning())
        m_cause = cause;
    m_check.start([choices = m_choices](const auto&) { return planModel(choices.draft()); },
                  [this](const ModelPlan& plan) { adopt(plan); });
    emit changed();
}

void RunSetup::adopt(const ModelPlan& plan) {
    m_plan = plan;
    m_goodModel.reset();
    m_choices.setDefaults(plan.defaults);
    std::erase_if(m_complaints, [settings = m_choices.settings()](const auto& entry) { // A goal may have fewer groups.
        return entry.first != wholeRecipe && std::ranges::count(settings, entry.first, &Setting::key) == 0;
    });
    if (!plan.problem) {
        m_hasResolved = true;
        emit resolved(plan.resolved);
        scanIfChanged();
    } else if (m_cause == Cause::Opening) {
        emit failed(*plan.problem);
    }
    measure();
    emit changed();
}

// Pictures are shown in the buckets of the last recipe that was resolved, so there must have been one.
void RunSetup::scanIfChanged() {
    const std::vector<DataSource>& sources = m_choices.recipe().data;
    if (!m_hasResolved || sources == m_scanned || std::ranges::count(sources, fs::path(), &DataSource::path) > 0)
        return;
    m_scanned = sources;
    m_scanCause = m_cause;
    m_dataProblem.reset();
    if (m_scanned.empty())
        m_data.close();
    else
        m_data.scan(m_scanned);
}

void RunSetup::refuseModel(const Error& error) {
    if (m_goodModel && m_goodModel != model() && setPartsAside(*m_goodModel)) { // They may be all that is wrong.
        check(m_cause);
        return;
    }
    const bool reports = m_cause == Cause::Opening;
    const bool awaitsASetting = !error.wanted().empty(); // Such as one of its parts.
    const std::optional<std::string> good = std::exchange(m_goodModel, std::nullopt);
    if (good && !awaitsASetting) {
        chooseBase(*good);
        check(Cause::Edit);
    } else {
        m_plan = {.defaults = m_choices.defaults(), .idleKeys = m_plan.idleKeys, .problem = error};
        m_length.reset();
        if (awaitsASetting)
            scanIfChanged();
        emit changed();
    }
    if (reports && !awaitsASetting)
        emit failed(error);
    else if (reports && good) // It has just been chosen. Pictures that are dropped later stay in view.
        emit settingsWanted();
}

void RunSetup::refuseData(const Error& error) {
    if (m_scanCause == Cause::Edit) {
        m_dataProblem = error;
        emit changed();
        return;
    }
    dropData();
    emit failed(error);
}

// What the Data page leaves out becomes part of the recipe.
void RunSetup::takeData() {
    if (m_data.isScanning() || m_data.pictures().empty())
        return;
    const bool isCurrent = m_choices.recipe().data == m_scanned;
    m_goodData = m_scanned = m_data.sources();
    if (isCurrent)
        m_choices.setData(m_scanned);
    measure();
}

void RunSetup::measure() {
    m_length.reset();
    if (m_data.isScanning() || m_data.pictures().empty())
        return;
    m_dataProblem.reset();
    try {
        if (!m_plan.problem && m_data.dataset().itemsPerEpoch() > 0)
            m_length = planLength(m_plan.resolved.recipe, m_data.dataset());
    } catch (const Error& error) {
        m_dataProblem = error;
    }
}

} // namespace burnish
