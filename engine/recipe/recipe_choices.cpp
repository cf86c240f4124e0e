#include "recipe/recipe_choices.h"

#include "recipe/group_edits.h"
#include "recipe/keys.h"
#include "recipe/recipe_diff.h"
#include "recipe/recipe_writer.h"

namespace burnish {
namespace {

constexpr size_t maxSourcesListed = 6;

// Several numbers still fit on one line.
bool isList(const Json& value) {
    return value.is_array() && (value.empty() || !value.front().is_number());
}

std::string textOf(const Json& value) {
    if (value.is_array()) {
        std::vector<std::string> lines;
        std::ranges::transform(value, std::back_inserter(lines), textOf);
        return join(lines, isList(value) ? "\n" : ", ");
    }
    if (value.is_number_float())
        return formatNumber(value.get<double>());
    return value.is_string() ? value.get<std::string>() : value.dump();
}

template <class Owner>
Setting describe(const Key<Owner>& key, const std::string& prefix, const std::string& section, const Owner& owner,
                 const Owner& defaults) {
    const Json value = key.codec.write(owner);
    Setting setting{.key = prefix + key.name,
                    .title = key.info.title,
                    .section = section,
                    .help = key.info.help,
                    .aliases = key.info.aliases,
                    .accepts = key.codec.description,
                    .options = key.codec.options,
                    .optionTitles = key.codec.optionTitles,
                    .isList = isList(value),
                    .text = textOf(value),
                    .defaultText = textOf(key.codec.write(defaults)),
                    .isBasic = key.info.level == FormLevel::Basic,
                    .isInForm = key.info.level != FormLevel::None,
                    .applies = key.appliesTo(owner)};
    setting.isChosen = setting.text != setting.defaultText;
    return setting;
}

std::string itemSection(const std::string& list, const std::string& item) {
    return concat(sectionTitle(list), " “", item, "”");
}

// A group that the preset lacks resets to Group's defaults, but keeps its name and `match`.
Group defaultsOf(const Group& group, const Recipe& defaults) {
    const auto sameName = std::ranges::find(defaults.groups, group.name, &Group::name);
    return sameName != defaults.groups.end() ? *sameName : Group{.name = group.name, .match = group.match};
}

void describeGroup(const Group& group, const std::string& prefix, const Recipe& defaults, std::vector<Setting>& all) {
    for (const Key<Group>& key : groupKeys())
        if (key.appliesTo(group) || std::ranges::count(unusedKeysOf(group), key.name) > 0)
            all.push_back(describe(key, prefix, itemSection("groups", group.name), group, defaultsOf(group, defaults)));
}

// The key of the recipe's own table, as "groups" is for "groups.0.lr".
std::string tableKeyOf(const std::string& key) {
    for (const std::string list : {"data", "groups", "model.adapters"})
        if (key.starts_with(list + "."))
            return list;
    return key;
}

} // namespace

Group withMethod(Group group, Method method) {
    group.method = method;
    const std::vector<std::string> unused = unusedKeysOf(group);
    for (const Key<Group>& key : groupKeys())
        if (std::ranges::count(unused, key.name) > 0)
            key.codec.read(group, {YAML::Load(key.codec.write(Group()).dump()), key.name, {}});
    return group;
}

RecipeChoices::RecipeChoices(const RecipeDraft& draft, Recipe defaults)
    : m_defaults(std::move(defaults)), m_recipe(draft.withoutSettled().layOver(m_defaults)),
      m_comments(draft.startsFromStored() ? "" : draft.firstText()) {}

void RecipeChoices::setDefaults(Recipe defaults) {
    std::vector<DataSource> data = std::exchange(m_recipe.data, {}); // There may be thousands, and none has a default.
    m_defaults = std::move(defaults);
    m_recipe = draft().layOver(m_defaults);
    setData(std::move(data));
}

std::vector<Setting> RecipeChoices::settings() const {
    std::vector<Setting> all;
    for (const Key<Recipe>& key : recipeKeys()) {
        if (key.name == "data") {
            for (size_t index = 0; index < std::min(m_recipe.data.size(), maxSourcesListed); ++index)
                for (const Key<DataSource>& each : dataKeys())
                    all.push_back(describe(each, concat("data.", index, "."),
                                           itemSection("data", m_recipe.data[index].path.filename()),
                                           m_recipe.data[index], DataSource()));
        } else if (key.name == "groups") {
            for (size_t index = 0; index < m_recipe.groups.size(); ++index)
                describeGroup(m_recipe.groups[index], concat("groups.", index, "."), m_defaults, all);
        } else {
            const size_t dot = key.name.find('.');
            all.push_back(describe(key, "", sectionTitle(dot == std::string::npos ? "" : key.name.substr(0, dot)),
                                   m_recipe, m_defaults));
            all.back().isChosen = isChosen(key.name);
        }
    }
    return all;
}

Setting RecipeChoices::setting(const std::string& key) const {
    const std::vector<Setting> all = settings();
    const auto found = std::ranges::find(all, key, &Setting::key);
    if (found == all.end())
        throw badInput(concat("There is no setting `", key, "`."), "Choose another.");
    return *found;
}

void RecipeChoices::set(const std::string& key, const std::string& text) {
    RecipeDraft change;
    if (const Setting before = setting(key); before.isList) {
        std::vector<std::string> lines = split(text, '\n');
        std::erase_if(lines, [](const std::string& line) { return trimmed(line).empty(); });
        change.addList(key, lines, "");
    } else {
        change.addLiteral(key, std::string(trimmed(text)), "");
    }
    m_recipe = change.layOver(m_recipe);
    if (key.ends_with(".method")) {
        Group& group = m_recipe.groups.at(std::stoul(split(key, '.').at(1)));
        group = withMethod(group, group.method);
    }
    if (key.starts_with("groups."))
        setGroups(m_recipe.groups);
}

void RecipeChoices::reset(const std::string& key) {
    if (tableKeyOf(key) != key) {
        if (std::ranges::count(settings(), key, &Setting::key) > 0) // Its group or source may be gone.
            set(key, setting(key).defaultText);
        return;
    }
    m_recipe.chosen.erase(key);
    if (key == "epochs" && m_recipe.steps == 0)
        m_recipe.chosen.erase("steps");
    setDefaults(m_defaults);
}

void RecipeChoices::setData(std::vector<DataSource> data) {
    m_recipe.data = std::move(data);
    if (m_recipe.data.empty())
        m_recipe.chosen.erase("data");
    else
        m_recipe.chosen.insert("data");
}

void RecipeChoices::setPrompts(std::vector<SamplePrompt> prompts) {
    m_recipe.preview.prompts = std::move(prompts);
    if (m_recipe.preview.prompts.empty())
        m_recipe.chosen.erase("preview.prompts");
    else
        m_recipe.chosen.insert("preview.prompts");
}

void RecipeChoices::setAdapters(std::vector<FrozenAdapterSettings> adapters) {
    m_recipe.model.adapters = std::move(adapters);
    if (m_recipe.model.adapters == m_defaults.model.adapters)
        m_recipe.chosen.erase("model.adapters");
    else
        m_recipe.chosen.insert("model.adapters");
}

void RecipeChoices::setGroups(std::vector<Group> groups) {
    m_recipe.groups = std::move(groups);
    const std::optional<GroupEdits> edits = editsBetween(m_defaults.groups, m_recipe.groups);
    m_recipe.groupEdits.clear();
    if (edits && (edits->empty() || !isChosen("groups"))) {
        m_recipe.groupEdits = *edits;
        m_recipe.chosen.erase("groups");
    } else {
        m_recipe.chosen.insert("groups");
    }
}

std::string RecipeChoices::yaml() const {
    return m_comments.addedTo(toYaml(m_recipe, m_recipe.chosen));
}

RecipeDraft RecipeChoices::changesSince(const RecipeChoices& earlier) const {
    std::set<std::string> keys;
    for (const SettingChange& change : changesBetween(earlier.recipe(), m_recipe))
        keys.insert(tableKeyOf(change.key));
    RecipeDraft draft;
    draft.addText(toYaml(m_recipe, keys), "");
    return draft;
}

RecipeDraft RecipeChoices::draft() const {
    RecipeDraft draft;
    draft.addText(toYaml(m_recipe, m_recipe.chosen), "");
    return draft;
}

} // namespace burnish
