#include "recipe/recipe_draft.h"

#include "core/installation.h"
#include "core/os_resources.h"
#include "core/text_file.h"
#include "recipe/consistency.h"
#include "recipe/group_edits.h"
#include "recipe/keys.h"
#include "recipe/recipe_writer.h"
#include "recipe/stored_recipe.h"

#include <set>

namespace burnish {
namespace {

constexpr uint64_t maxRecipeBytes = 1024UL * 1024;

void requireOneLength(const Value& recipe) {
    const auto isSet = [&](const char* key) {
        return recipe.node()[key] && recipe.child(recipe.node()[key], key).integer(0, INT64_MAX) > 0;
    };
    if (recipe.node().IsMap() && isSet("steps") && isSet("epochs"))
        throw recipe.child(recipe.node()["epochs"], "epochs")
            .error("both `steps` and `epochs` are set.", "Keep one of the two.")
            .about({"steps", "epochs"});
}

fs::path folderOf(const RecipeDraft::Layer& layer) {
    if (layer.kind == RecipeDraft::Kind::File)
        return fs::path(layer.origin).parent_path();
    std::error_code ignored; // The working folder may have been removed, and only a relative path needs it.
    return layer.folder.empty() ? fs::current_path(ignored) : layer.folder;
}

} // namespace

std::vector<RecipeDraft::Layer> RecipeDraft::portableLayers() const {
    std::vector<Layer> layers;
    layers.reserve(m_layers.size());
    for (const Layer& layer : m_layers)
        layers.push_back({layer.kind == Kind::File ? Kind::Typed : layer.kind, layer.key, textOf(layer), layer.origin,
                          folderOf(layer), homeFolder()});
    return layers;
}

void RecipeDraft::addFile(const fs::path& file) {
    m_layers.push_back({.kind = Kind::File, .origin = resolvePath(file).string()});
}

void RecipeDraft::addText(std::string yaml, std::string origin) {
    m_layers.push_back({.text = std::move(yaml), .origin = std::move(origin)});
}

void RecipeDraft::addTyped(std::string yaml, std::string origin) {
    m_layers.push_back({.kind = Kind::Typed, .text = std::move(yaml), .origin = std::move(origin)});
}

void RecipeDraft::addAssignment(const std::string& assignment, const std::string& origin) {
    const size_t equals = assignment.find('=');
    const std::string key(trimmed(assignment.substr(0, equals)));
    if (equals == std::string::npos || key.empty())
        m_layers.push_back({.kind = Kind::Malformed, .origin = concat(origin, " ", assignment)});
    else
        m_layers.push_back(
            {.key = key, .text = assignment.substr(equals + 1), .origin = concat(origin, " ", assignment)});
}

void RecipeDraft::addLiteral(std::string key, std::string value, std::string origin) {
    m_layers.push_back({Kind::Literal, std::move(key), std::move(value), std::move(origin)});
}

void RecipeDraft::addData(const std::vector<fs::path>& paths) {
    m_layers.push_back(
        {.key = "data", .text = concat("[", join(std::vector<std::string>(paths.size(), "{}"), ","), "]")});
    for (size_t index = 0; index < paths.size(); ++index)
        addLiteral(concat("data.", index, ".path"), paths[index], "--data");
}

void RecipeDraft::addList(std::string key, const std::vector<std::string>& texts, std::string origin) {
    YAML::Emitter list;
    list.SetStringFormat(YAML::DoubleQuoted);
    list << texts;
    m_layers.push_back({Kind::Yaml, std::move(key), list.c_str(), std::move(origin)});
}

void RecipeDraft::followMovedReferences(const std::vector<DataSource>& before) {
    const std::vector<DataSource> data = resolveOnly("data").data;
    for (size_t index = 0; index < std::min(before.size(), data.size()); ++index) {
        std::vector<std::string> folders;
        for (const fs::path& folder : data[index].references) {
            const fs::path moved =
                (data[index].path / folder.lexically_relative(before[index].path)).lexically_normal();
            folders.push_back(!isFolder(folder) && isFolder(moved) ? resolvePath(moved) : folder);
        }
        if (!std::ranges::equal(folders, data[index].references, {}, {}, &fs::path::native))
            addList(concat("data.", index, ".references"), folders, "The images' new place");
    }
}

void RecipeDraft::addLayersOf(const RecipeDraft& other) {
    m_layers.insert(m_layers.end(), other.m_layers.begin(), other.m_layers.end());
}

std::string RecipeDraft::textOf(const Layer& layer) {
    return layer.kind == Kind::File ? readTextFile(layer.origin, maxRecipeBytes) : layer.text;
}

std::string RecipeDraft::firstText() const {
    return m_layers.empty() ? "" : textOf(m_layers.front());
}

Value RecipeDraft::valueOf(const Layer& layer) {
    if (layer.kind == Kind::Malformed)
        throw badInput(layer.origin + " is not of the form KEY=VALUE.", "Write it as in steps=500.");
    const Origin origin{layer.origin, folderOf(layer), layer.kind == Kind::File || layer.kind == Kind::Typed,
                        layer.home};
    const std::string text = textOf(layer);
    return {layer.kind == Kind::Literal ? YAML::Node(text) : parseYaml(text, origin), layer.key, origin};
}

void RecipeDraft::apply(const Layer& layer, Recipe& recipe) {
    const Value value = valueOf(layer);
    if (!layer.key.empty() || !value.node().IsMap()) {
        readKey(recipeKeys(), recipe, layer.key, value);
    } else if (isStoredRecipe(value)) {
        readStoredRecipe(recipe, value);
    } else {
        for (const auto& entry : value.node())
            if (const std::string key = entry.first.Scalar();
                !readGroupEdit(recipe, key, value.child(entry.second, key)))
                readKey(recipeKeys(), recipe, key, value.child(entry.second, key));
    }
    if (layer.key.empty())
        requireOneLength(value);
}

Recipe RecipeDraft::resolveOnly(std::string_view section) const {
    Recipe recipe;
    for (const Layer& layer : m_layers)
        if (layer.key.empty() || (layer.key.starts_with(section) && !layer.key.starts_with("model.adapters")))
            apply(layer, recipe);
    return recipe;
}

ModelSettings RecipeDraft::model() const {
    ModelSettings settings = resolveOnly("model").model;
    settings.adapters.clear(); // A preset may give them, so only the resolved recipe knows.
    return settings;
}

std::vector<std::string> RecipeDraft::otherInputs() const {
    Recipe recipe;
    recipe.model.adapters.emplace_back(); // Stands for a preset's, whose `path` the user may replace.
    for (const Layer& layer : m_layers)
        if (layer.key.empty() || layer.key.starts_with("model") || layer.key.starts_with("preview"))
            apply(layer, recipe);
    std::vector<std::string> inputs;
    inputs.reserve(recipe.model.adapters.size());
    for (const FrozenAdapterSettings& adapter : recipe.model.adapters)
        inputs.push_back(adapter.path);
    for (const SamplePrompt& prompt : recipe.preview.prompts)
        inputs.insert(inputs.end(), prompt.references.begin(), prompt.references.end());
    return inputs;
}

std::set<std::string> RecipeDraft::keys() const {
    std::set<std::string> found;
    KeyTable<Recipe> listeners = recipeKeys();
    for (Key<Recipe>& key : listeners) {
        const auto note = [&found, name = key.name](auto&&...) { found.insert(name); };
        key.codec.read = note;
        if (key.readItem)
            key.readItem = note;
    }
    Recipe unused;
    for (const Layer& layer : m_layers) {
        if (const Value value = valueOf(layer); layer.key.empty() && isStoredRecipe(value))
            std::ranges::transform(listeners, std::inserter(found, found.end()), &Key<Recipe>::name);
        else
            readKey(listeners, unused, layer.key, value);
    }
    return found;
}

bool RecipeDraft::startsFromStored() const {
    return !m_layers.empty() && m_layers.front().key.empty() && isStoredRecipe(valueOf(m_layers.front()));
}

RecipeDraft RecipeDraft::withoutSettled(const std::set<std::string>& keptKeys) const {
    if (!startsFromStored())
        return *this;
    RecipeDraft draft = *this;
    const Layer& stored = m_layers.front();
    draft.m_layers.front() = {.text = chosenPartOf(valueOf(stored), keptKeys), .origin = stored.origin};
    return draft;
}

RecipeDraft RecipeDraft::forNewRun(const std::set<std::string>& keptKeys) const {
    const bool repeats =
        startsFromStored() && keepsSettledValues(valueOf(m_layers.front()), m_layers.size() > 1, model().base);
    return repeats ? *this : withoutSettled(keptKeys);
}

Recipe RecipeDraft::defaults(const std::string& preset) const {
    Recipe recipe;
    apply({.kind = Kind::File, .origin = presetFile(preset)}, recipe);
    if (const Recipe asked = resolveOnly("goal"); asked.goal != Goal::Auto) {
        const std::string goal = toJson(asked).at("goal");
        const Value presets = valueOf({.kind = Kind::File, .origin = presetFile("goals/" + goal)});
        const YAML::Node own = presets.node()[preset];
        readKey(
            recipeKeys(), recipe, "",
            presets.child(own ? own : presets.node()[recipe.preview.guidance > 1 ? "with CFG" : "without CFG"], ""));
    }
    if (resolveOnly("data").teachesEditing()) { // Scenes are no instructions, so pairs are sampled in their place.
        recipe.preview.images = std::max(recipe.preview.images, 1 + std::ssize(recipe.preview.scenes));
        recipe.preview.scenes.clear();
        if (const YAML::Node layers = valueOf({.kind = Kind::File, .origin = presetFile("editing")}).node()[preset])
            recipe.groups.front().match.push_back(layers.Scalar());
    }
    recipe.chosen.clear();
    return recipe;
}

Recipe RecipeDraft::layOver(Recipe recipe) const {
    for (const Layer& layer : m_layers)
        apply(layer, recipe);
    return recipe;
}

fs::path presetFile(const std::string& name) {
    return resourcesFolder() / "presets" / (name + ".yaml");
}

void requireUtf8Path(const fs::path& path) {
    if (!isUtf8(path.native()))
        throw badInput(concat("The path ", compactJson(Json(path.string())),
                              " is not valid UTF-8, so a run could not find it again."),
                       "Rename the folder or file that has the odd letters, as `convmv` does.");
}

void requireTrainable(const Recipe& recipe) {
    if (std::ranges::any_of(recipe.data, [](const DataSource& source) { return source.path.empty(); }))
        throw badInput("An item of `data` has no `path`.", "Give it the folder that holds its images.");
    for (const std::string& source : recipe.model.sources())
        requireUtf8Path(source);
    for (const FrozenAdapterSettings& adapter : recipe.model.adapters)
        requireUtf8Path(adapter.path);
    for (const DataSource& source : recipe.data) {
        for (const fs::path& path : {source.path, source.maskFolder})
            requireUtf8Path(path);
        std::ranges::for_each(source.references, requireUtf8Path);
    }
    for (const SamplePrompt& prompt : recipe.preview.prompts)
        std::ranges::for_each(prompt.references, requireUtf8Path);
    const std::string stored = toStoredYaml(recipe);
    if (stored.size() > maxRecipeBytes - maxRecipeBytes / 16) // Leaves room for resolved `auto` values.
        throw badInput(concat("The run's recipe would pass the limit of ", formatBytes(maxRecipeBytes), "."),
                       "Give a folder in place of so many loose images, or leave fewer of them out.");
    parseYaml(stored, {"The run's recipe"}); // Checks the depth and node limits.
    requireConsistent(recipe);
}

} // namespace burnish
