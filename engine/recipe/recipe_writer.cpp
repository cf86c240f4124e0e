#include "recipe/recipe_writer.h"

#include "recipe/group_edits.h"
#include "recipe/keys.h"
#include "recipe/recipe_draft.h"

namespace burnish {
namespace {

void write(YAML::Emitter& out, const Json& value) {
    if (value.is_object()) {
        out << YAML::BeginMap;
        for (const auto& [name, item] : value.items())
            write(out << YAML::Key << name << YAML::Value, item);
        out << YAML::EndMap;
    } else if (value.is_array()) {
        out << (value.empty() || value.front().is_primitive() ? YAML::Flow : YAML::Block) << YAML::BeginSeq;
        for (const Json& item : value)
            write(out, item);
        out << YAML::EndSeq;
    } else if (value.is_string()) {
        out << YAML::DoubleQuoted << value.get<std::string>(); // So that a caption such as 007 stays text.
    } else {
        std::string text = value.dump();
        if (value.is_number_float() && text.find('.') == std::string::npos)
            text.insert(text.find('e'), ".0"); // YAML 1.1 readers take 1e-05 for text.
        out << text;
    }
}

// yaml-cpp leaves these as they are, though YAML bans DEL and takes the other two for line breaks.
std::string withEscapes(std::string yaml) {
    using Escape = std::pair<std::string_view, std::string_view>;
    for (const auto& [raw, escape] : {Escape{"\x7f", "\\x7f"}, {"\u2028", "\\L"}, {"\u2029", "\\P"}})
        yaml = join(split(yaml, raw), escape);
    return yaml;
}

std::string toYaml(const Json& value, YAML::EMITTER_MANIP style = YAML::Block) {
    YAML::Emitter out;
    write(out << style, value);
    return withEscapes(concat(out.c_str(), "\n"));
}

void dropDefaults(Json& items, const Json& defaults) {
    for (Json& item : items)
        for (const auto& [name, value] : defaults.items())
            if (item[name] == value)
                item.erase(name);
}

std::string defaultCell(const Json& value) {
    if (value.is_array() || (value.is_string() && value.get<std::string>().empty()))
        return value.is_array() && !value.empty() ? "see below" : "none";
    return value.is_string() ? value.get<std::string>() : value.dump();
}

// A key whose default differs between `defaults` shows each of them.
template <class Owner>
std::string referenceTable(const std::string& title, const KeyTable<Owner>& table, const std::vector<Owner>& defaults) {
    std::string text = concat("### ", title, "\n\n| Key | Values | Default | Meaning |\n|---|---|---|---|\n");
    for (const Key<Owner>& each : table) {
        std::vector<std::string> cells;
        cells.reserve(defaults.size());
        for (const Owner& owner : defaults)
            cells.push_back(defaultCell(each.codec.write(owner)));
        if (std::ranges::count(cells, cells.front()) == std::ssize(cells))
            cells.resize(1);
        const auto escaped = [](const std::string& cell) { return join(split(cell, '|'), "\\|"); };
        text += concat("| `", each.name, "` | ", each.codec.description, " | ", escaped(join(cells, " / ")), " | ",
                       escaped(each.info.help), " |\n");
    }
    return text;
}

std::string describeMethod(const Group& group) {
    if (group.method == methods::embedding())
        return concat("embedding of `", group.token, "`");
    return group.method->title + (group.isAdapter() ? concat(" of rank ", group.rank) : "");
}

} // namespace

Json toJson(const Recipe& recipe) {
    return writeKeys(recipeKeys(), recipe);
}

std::string toYaml(const Recipe& recipe) {
    return toYaml(toJson(recipe));
}

std::string toYaml(const Recipe& recipe, const std::set<std::string>& keys) {
    KeyTable<Recipe> table = recipeKeys();
    std::erase_if(table, [&](const Key<Recipe>& key) { return !keys.contains(key.name); });
    Json json = writeKeys(table, recipe);
    if (json.contains("data"))
        dropDefaults(json["data"], writeKeys(dataKeys(), DataSource()));
    if (json.contains("groups")) {
        Json defaults = writeKeys(groupKeys(), Group());
        for (const char* alwaysWritten : {"method", "lr"})
            defaults.erase(alwaysWritten);
        dropDefaults(json["groups"], defaults);
    }
    if (!keys.contains("groups") && !recipe.chosen.contains("groups"))
        json.update(writeGroupEdits(recipe.groupEdits));
    return json.empty() ? "" : toYaml(json);
}

std::string toFlowYaml(const Json& value) {
    return toYaml(value, YAML::Flow);
}

std::string describeWhatIsTrained(const Recipe& recipe) {
    std::vector<std::string> groups;
    groups.reserve(recipe.groups.size());
    for (const Group& group : recipe.groups)
        groups.push_back(concat(group.name, " (", describeMethod(group), ")"));
    return concat(fs::path(recipe.model.base).filename(), ": ", join(groups, ", "));
}

std::string recipeReference() {
    const RecipeDraft empty;
    return concat(referenceTable("The recipe", recipeKeys(),
                                 {empty.resolve("sd"), empty.resolve("miniature"), empty.resolve("starter")}),
                  "\n", referenceTable("An item of `model.adapters`", adapterKeys(), {FrozenAdapterSettings()}), "\n",
                  referenceTable("An item of `data`", dataKeys(), {DataSource()}), "\n",
                  referenceTable("An item of `groups`", groupKeys(), {Group()}), "\n",
                  referenceTable("An item of `preview.prompts`", promptKeys(), {SamplePrompt()}));
}

} // namespace burnish
