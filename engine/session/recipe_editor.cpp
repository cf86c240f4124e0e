#include "session/recipe_editor.h"

#include "recipe/recipe_writer.h"
#include "runs/run_folder.h"

#include <algorithm>

namespace burnish {
namespace {

std::vector<DataSource> parseRemovedDatasets(const std::string& yaml) {
    RecipeDraft draft;
    draft.addText(yaml, "");
    try {
        return draft.layOver({}).data;
    } catch (const Error&) {
        return {}; // Another release may have written it, and it is only a convenience.
    }
}

} // namespace

DataSource withRegularisation(DataSource source, bool isRegularisation) {
    if (isRegularisation && !source.prior) {
        source.share = 0;
        source.trigger.clear();
    }
    source.prior = isRegularisation;
    return source;
}

RecipeEditor RecipeEditor::load(const OpenedPaths& paths, const Recipe& defaults) {
    RecipeDraft draft;
    if (paths.imported)
        draft.addText(paths.imported->yaml, paths.recipe);
    else
        draft.addFile(paths.recipe);
    if (const RunFolder run{paths.recipe.parent_path()}; paths.recipe == run.recipe() && isFile(run.nameFile()))
        draft.addLiteral("name", run.name(), run.nameFile()); // It may have been renamed.
    RecipeEditor editor({draft, defaults});
    editor.m_hasEdits = paths.imported.has_value();
    if (!paths.imported && !draft.startsFromStored()) // Save must not overwrite another tool's config, or a run's own.
        editor.m_file = paths.recipe;
    return editor;
}

SetupSnapshot RecipeEditor::snapshot() const {
    const auto invalid = m_invalidInputs.find(yamlKey);
    return {m_choices.yaml(), invalid == m_invalidInputs.end() ? "" : invalid->second.text, m_file, m_hasEdits,
            m_removedDatasets.empty() ? "" : toYaml({.data = m_removedDatasets}, {"data"})};
}

bool RecipeEditor::restore(const SetupSnapshot& snapshot) {
    bool changed = setYaml(snapshot.yaml);
    if (!snapshot.invalidYaml.empty())
        changed |= setYaml(snapshot.invalidYaml);
    m_file = snapshot.recipeFile;
    m_hasEdits = snapshot.hasEdits;
    m_removedDatasets = parseRemovedDatasets(snapshot.removedDatasets);
    return changed;
}

bool RecipeEditor::setYaml(const std::string& yaml) {
    m_invalidInputs.clear();
    try {
        RecipeDraft draft;
        draft.addTyped(yaml, "The recipe");
        m_choices = RecipeChoices(draft, m_choices.defaults());
    } catch (const Error& error) {
        m_invalidInputs.emplace(yamlKey, InvalidInput{yaml, error});
        return false;
    }
    m_hasEdits = true;
    return true;
}

void RecipeEditor::beginEdit(const std::string& key) {
    m_invalidInputs.erase(key);
    m_invalidInputs.erase(yamlKey);
    m_hasEdits = true;
}

void RecipeEditor::clearInvalidInputs(std::string_view keyPrefix) {
    std::erase_if(m_invalidInputs, [&](const auto& entry) { return entry.first.starts_with(keyPrefix); });
}

void RecipeEditor::set(const std::string& key, const std::string& text, const std::optional<Setting>& before) {
    beginEdit(key);
    try {
        m_choices.set(key, text);
    } catch (const Error& error) {
        m_invalidInputs.emplace(key, InvalidInput{text, error});
        if (before && before->isChosen)
            m_choices.set(key, before->text);
        else if (before)
            m_choices.reset(key);
    }
}

void RecipeEditor::reset(const std::string& key) {
    beginEdit(key);
    m_choices.reset(key);
}

void RecipeEditor::setPrompts(std::vector<SamplePrompt> prompts) {
    beginEdit("preview.prompts");
    m_choices.setPrompts(std::move(prompts));
}

void RecipeEditor::setAdapters(std::vector<FrozenAdapterSettings> adapters) {
    beginEdit("model.adapters");
    m_choices.setAdapters(std::move(adapters));
}

void RecipeEditor::setGroups(std::vector<Group> groups) {
    beginEdit("groups");
    clearInvalidInputs("groups.");
    m_choices.setGroups(std::move(groups));
}

void RecipeEditor::setDefaults(Recipe defaults) {
    m_choices.setDefaults(std::move(defaults));
    std::erase_if(m_invalidInputs, [settings = m_choices.settings()](const auto& entry) { // There may be fewer groups.
        return entry.first != yamlKey && std::ranges::count(settings, entry.first, &Setting::key) == 0;
    });
}

void RecipeEditor::setModel(const std::string& model) {
    if (const auto stash = m_stashedComponents.extract(model)) {
        if (model != this->model())
            stashComponents(this->model());
        const auto& [parts, adapters] = stash.mapped();
        for (const auto& [key, text] : parts)
            m_choices.set(key, text);
        if (adapters)
            m_choices.setAdapters(*adapters);
    }
    m_choices.set("model.base", model);
}

bool RecipeEditor::stashComponents(const std::string& owner) {
    const auto [stash, isNew] = m_stashedComponents.try_emplace(owner);
    if (!isNew)
        return false;
    auto& [parts, adapters] = stash->second;
    if (m_choices.isChosen("model.adapters")) {
        adapters = m_choices.recipe().model.adapters;
        m_choices.reset("model.adapters");
    }
    for (const auto& [name, member] : ModelSettings::partKeys())
        if (const std::string& text = m_choices.recipe().model.*member; !text.empty())
            parts["model." + name] = text;
    for (const auto& [key, text] : parts)
        m_choices.reset(key);
    return !parts.empty() || adapters.has_value();
}

void RecipeEditor::setDatasets(std::vector<DataSource> sources) {
    constexpr ptrdiff_t maxRemembered = 50;
    std::set<fs::path> keptPaths;
    std::ranges::transform(sources, std::inserter(keptPaths, keptPaths.end()), &DataSource::path);
    for (const DataSource& source : datasets()) {
        if (keptPaths.contains(source.path))
            continue;
        std::erase_if(m_removedDatasets, [&](const DataSource& each) { return each.path == source.path; });
        if (source != DataSource{source.path})
            m_removedDatasets.push_back(source);
    }
    m_removedDatasets.erase(m_removedDatasets.begin(),
                            m_removedDatasets.end() - std::min(maxRemembered, std::ssize(m_removedDatasets)));
    m_choices.setData(std::move(sources));
    clearInvalidInputs("data.");
}

void RecipeEditor::editDatasets(size_t first, size_t count, const DatasetEdit& edit) {
    beginEdit("data");
    std::vector<DataSource> sources = datasets();
    for (size_t index = first; index < std::min(first + count, sources.size()); ++index)
        edit(sources[index]);
    m_choices.setData(std::move(sources));
    clearInvalidInputs("data.");
}

DataSource RecipeEditor::recallDataset(const fs::path& path) const {
    const auto found = std::ranges::find(m_removedDatasets, path, &DataSource::path);
    return found != m_removedDatasets.end() ? *found : DataSource{path};
}

void RecipeEditor::markSaved(const fs::path& file) {
    m_file = file;
    m_wroteFile = true;
    m_hasEdits = false;
}

} // namespace burnish
