#pragma once

#include "recipe/recipe.h"

#include <set>
#include <string>
#include <vector>

namespace burnish {

class Value;

// Layered recipe overrides, of which later ones win. Resolves to a Recipe once the model, and so its preset, is known.
// A plain value: nothing is read from disk or checked until it is resolved.
class RecipeDraft {
public:
    enum class Kind : std::uint8_t { File, Typed, Yaml, Literal, Malformed };
    struct Layer {
        Kind kind = Kind::Yaml;
        std::string key;
        std::string text;
        std::string origin;
        fs::path folder; // These two are empty until the layer is made portable.
        fs::path home;
    };

    RecipeDraft() = default;
    explicit RecipeDraft(std::vector<Layer> layers) : m_layers(std::move(layers)) {}
    // For another machine: with files read, and with the folders that relative paths and `~/` start from.
    std::vector<Layer> portableLayers() const;
    bool isEmpty() const { return m_layers.empty(); }

    void addFile(const fs::path& file);
    // A whole recipe whose paths are absolute, such as the one in a checkpoint.
    void addText(std::string yaml, std::string origin);
    // YAML typed by the user. Errors give line numbers.
    void addTyped(std::string yaml, std::string origin);
    // KEY=VALUE, with a dotted key and a YAML value.
    void addAssignment(const std::string& assignment, const std::string& origin = "--set");
    // A value that is never parsed as YAML, such as a path. `origin` names the option that gave it.
    void addLiteral(std::string key, std::string value, std::string origin);
    // Replaces `data` with these sources.
    void addData(const std::vector<fs::path>& paths);
    // Sets a key to a list of texts.
    void addList(std::string key, const std::vector<std::string>& texts, std::string origin);

    void addLayersOf(const RecipeDraft& other);
    // Looks for each folder of references that is gone where it would be, had it moved with its images since `before`.
    void followMovedReferences(const std::vector<DataSource>& before);

    // Whether the first layer is a run's stored recipe, which includes its resolved defaults.
    bool startsFromStored() const;
    // Reduces a stored first layer to the keys that the user set, and `keptKeys`.
    RecipeDraft withoutSettled(const std::set<std::string>& keptKeys = {}) const;
    // withoutSettled(), unless the draft repeats the stored run unchanged.
    RecipeDraft forNewRun(const std::set<std::string>& keptKeys = {}) const;

    // The first layer's text; empty if there is none.
    std::string firstText() const;
    ModelSettings model() const;
    std::string name() const { return resolveOnly("name").name; }
    std::vector<DataSource> data() const { return resolveOnly("data").data; }
    // The user's frozen adapters and the references of prompts, which can be told without the model's preset.
    std::vector<std::string> otherInputs() const;
    // The keys of the recipe's table that any layer sets.
    std::set<std::string> keys() const;
    // The preset, with the overrides for the draft's `goal`.
    Recipe defaults(const std::string& preset) const;
    Recipe resolve(const std::string& preset) const { return layOver(defaults(preset)); }
    Recipe layOver(Recipe recipe) const;
    // A stored recipe sets every key, so any preset will do.
    Recipe resolveStored() const { return resolve("sd"); }

private:
    static std::string textOf(const Layer& layer);
    static Value valueOf(const Layer& layer);
    static void apply(const Layer& layer, Recipe& recipe);
    // Applies only the layers that may set this section, since others may refer to the groups of a preset that is not
    // yet known.
    Recipe resolveOnly(std::string_view section) const;

    std::vector<Layer> m_layers;
};

// The file may not exist.
fs::path presetFile(const std::string& name);

// A recipe can store only UTF-8 paths.
void requireUtf8Path(const fs::path& path);

// Checks what no single key can: that the keys agree with each other, and that the recipe can be stored.
void requireTrainable(const Recipe& recipe);

} // namespace burnish
