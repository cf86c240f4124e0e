#pragma once

#include "recipe/recipe_draft.h"
#include "recipe/yaml_comments.h"

namespace burnish {

// A key as a form shows it. A list's text has an item on each line.
struct Setting {
    std::string key; // Such as "optimizer.clip" or "groups.0.lr".
    std::string title;
    std::string section; // "Optimiser", or "Group “unet”"
    std::string help;
    std::string aliases;
    std::string accepts;
    std::vector<std::string> options; // The allowed values of an enum or a flag.
    std::map<std::string, std::string> optionTitles;
    bool isList = false;
    std::string text;
    std::string defaultText;
    bool isChosen = false;
    bool isBasic = false; // One of the few that are shown before any search.
    bool isInForm = true; // Otherwise it has a control of its own.
    bool applies = true;  // False if other settings make it irrelevant.
};

// Resets the keys that the new method does not use.
Group withMethod(Group group, Method method);

// A recipe that is being edited: the keys that the user has chosen, over defaults that follow the model and the goal.
class RecipeChoices {
public:
    RecipeChoices() = default;
    // Marks the draft's keys as chosen, except a stored run's resolved defaults. Keeps its YAML comments.
    RecipeChoices(const RecipeDraft& draft, Recipe defaults);

    const Recipe& recipe() const { return m_recipe; }
    const Recipe& defaults() const { return m_defaults; }
    void setDefaults(Recipe defaults);

    // In the table's order. Of `data`, only the first few items are listed.
    std::vector<Setting> settings() const;
    // Throws for an invalid value, and then changes nothing.
    void set(const std::string& key, const std::string& text);
    void reset(const std::string& key);
    void setData(std::vector<DataSource> data);
    void setPrompts(std::vector<SamplePrompt> prompts);
    void setAdapters(std::vector<FrozenAdapterSettings> adapters);
    void setGroups(std::vector<Group> groups);
    bool isChosen(const std::string& key) const { return m_recipe.chosen.contains(key); }

    // Both hold the chosen keys alone.
    std::string yaml() const;
    RecipeDraft draft() const;
    // Sets only the keys whose values differ.
    RecipeDraft changesSince(const RecipeChoices& earlier) const;

private:
    Setting setting(const std::string& key) const;

    Recipe m_defaults;
    Recipe m_recipe;
    YamlComments m_comments;
};

} // namespace burnish
