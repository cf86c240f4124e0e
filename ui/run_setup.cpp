#include "ui/run_setup.h"

#include "core/text.h"
#include "ui/conversions.h"
#include "ui/setup/settings_search.h"

namespace burnish {

RunSetup::RunSetup(const fs::path& journal) : m_editor(m_data, journal) {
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

RunSetup::Snapshot RunSetup::snapshot() const {
    const auto faulty = m_complaints.find(wholeRecipe);
    return {m_choices.yaml(), faulty == m_complaints.end() ? "" : faulty->second.text, m_recipeFile, m_hasEdits,
            m_formerDatasets.yaml()};
}

void RunSetup::restore(const Snapshot& snapshot) {
    m_check.cancel();
    setYaml(snapshot.yaml);
    if (!snapshot.faultyYaml.empty())
        setYaml(snapshot.faultyYaml);
    m_recipeFile = snapshot.recipeFile;
    m_hasEdits = snapshot.hasEdits;
    m_formerDatasets = FormerDatasets(snapshot.formerDatasets);
    emit changed();
}

void RunSetup::open(const OpenedPaths& paths, Datasets datasets) {
    takeYaml();
    m_locked = false;
    if (paths.recipe.empty()) {
        openModelAndData(paths, datasets);
        return;
    }
    m_opening.start(
        [paths, defaults = m_choices.defaults()](const auto&) {
            RecipeDraft draft;
            if (paths.imported)
                draft.addText(paths.imported->yaml, paths.recipe);
            else
                draft.addFile(paths.recipe);
            // Save must spare another tool's config, and a run's own recipe.
            const bool isForSaving = !paths.imported && !draft.startsFromStored();
            return std::pair(RecipeChoices(draft, defaults), isForSaving ? paths.recipe : fs::path());
        },
        [this, paths](const std::pair<RecipeChoices, fs::path>& opened) {
            replaceChoices(opened.first, opened.second);
            m_hasEdits = paths.imported.has_value();
            if (paths.imported)
                emit changed();
            else
                openModelAndData(paths, Datasets::Replace);
        });
    emit changed();
}

void RunSetup::openModelAndData(const OpenedPaths& paths, Datasets datasets) {
    if (!paths.model.empty())
        setModel(paths.model);
    if (paths.data.empty())
        return;
    const std::vector<DataSource> present =
        m_dataProblem && m_data.images().empty() ? m_goodData : m_choices.recipe().data;
    std::set<fs::path> fresh(paths.data.begin(), paths.data.end());
    std::vector<DataSource> sources;
    for (const DataSource& source : present) // One that is chosen again keeps its settings.
        if (fresh.erase(source.path) > 0 || datasets == Datasets::Add)
            sources.push_back(source);
    const size_t kept = sources.size();
    for (const fs::path& path : paths.data)
        if (fresh.erase(path) > 0)
            sources.push_back(m_formerDatasets.at(path));
    const bool adds = sources.size() > kept;
    setSources(std::move(sources));
    m_firstAdded = adds ? kept : 0;
}

void RunSetup::removeDatasets(size_t first, size_t count) {
    takeYaml();
    m_goodData = m_choices.recipe().data;
    const auto start = m_goodData.begin() + static_cast<ptrdiff_t>(first);
    m_goodData.erase(start, start + static_cast<ptrdiff_t>(count));
    setSources(m_goodData);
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
    m_formerDatasets = {};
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
    m_formerDatasets.remember(m_choices.recipe().data, sources);
    m_choices.setData(std::move(sources));
    std::erase_if(m_complaints, [](const auto& entry) { return entry.first.starts_with("data."); });
    m_scanned.clear();
    m_firstAdded = 0;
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

void RunSetup::setRefusal(std::optional<Error> refusal) {
    if (std::exchange(m_refusal, std::move(refusal)) || m_refusal)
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

// Images are shown in the buckets of the last recipe that was resolved, so there must have been one.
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
    else if (reports && good) // It has just been chosen. Images that are dropped later stay in view.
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

bool RunSetup::addsNoImage() const {
    return std::ranges::none_of(m_data.images(),
                                [&](const DatasetImage& image) { return image.source >= m_firstAdded; });
}

// What the Data page leaves out becomes part of the recipe.
void RunSetup::takeData() {
    if (m_data.isScanning() || m_data.images().empty())
        return;
    if (m_firstAdded > 0 && m_firstAdded < m_scanned.size()) {
        const fs::path added = m_scanned[m_firstAdded].path;
        if (addsNoImage()) {
            m_goodData.assign(m_scanned.begin(), m_scanned.begin() + static_cast<ptrdiff_t>(m_firstAdded));
            setSources(m_goodData);
            emit failed(badInput(concat("There is no usable image in ", added, " that the run does not have already."),
                                 "Check the path, or choose another."));
            return;
        }
        emit datasetAdded(added);
    }
    m_firstAdded = 0;
    const bool isCurrent = m_choices.recipe().data == m_scanned;
    m_goodData = m_scanned = m_data.sources();
    if (isCurrent)
        m_choices.setData(m_scanned);
    measure();
}

void RunSetup::measure() {
    m_length.reset();
    if (m_data.isScanning() || m_data.images().empty())
        return;
    m_dataProblem = m_data.dataset().refusal();
    try {
        if (!m_plan.problem && m_data.dataset().itemsPerEpoch() > 0)
            m_length = planLength(m_plan.resolved.recipe, m_data.dataset());
    } catch (const Error& error) {
        m_dataProblem = error;
    }
}

} // namespace burnish
