#pragma once

#include "recipe/recipe.h"

#include <set>
#include <string>
#include <vector>

namespace burnish {

class Value;

// What the user asked for, in layers of which later ones win. It becomes a Recipe once the model, and so the preset
// that lies under it, is known. A plain value: nothing is read from disk or checked until it is resolved.
class RecipeDraft {
public:
    void addFile(const fs::path& file);
    // A whole recipe whose paths are absolute, such as the one in a checkpoint.
    void addText(std::string yaml, std::string origin);
    // One that the user has typed, so that an error gives its line.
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

    // Whether the first layer is a run's recipe, which also holds what was settled for that run.
    bool startsFromStored() const;
    // Of such a layer, only the keys that the user chose, and `keptKeys`.
    RecipeDraft withoutSettled(const std::set<std::string>& keptKeys = {}) const;
    // The same, unless the draft only repeats that run.
    RecipeDraft forNewRun(const std::set<std::string>& keptKeys = {}) const;

    // Of the first layer; empty if there is none.
    std::string firstText() const;
    ModelSettings model() const;
    // The keys of the recipe's table that any layer sets.
    std::set<std::string> keys() const;
    // What lies under the layers: the preset, and over it what their goal means for that preset.
    Recipe defaults(const std::string& preset) const;
    Recipe resolve(const std::string& preset) const { return layOver(defaults(preset)); }
    Recipe layOver(Recipe recipe) const;
    // For a draft that starts from a stored recipe, which leaves nothing to a preset.
    Recipe resolveStored() const { return resolve("sd"); }

private:
    enum class Kind : std::uint8_t { File, Typed, Yaml, Literal, Malformed };
    struct Layer {
        Kind kind = Kind::Yaml;
        std::string key;
        std::string text;
        std::string origin;
    };

    static std::string textOf(const Layer& layer);
    static Value valueOf(const Layer& layer);
    static void apply(const Layer& layer, Recipe& recipe);
    // Only the layers that may set this section, since others may refer to the groups of a preset that is not yet
    // known.
    Recipe resolveOnly(std::string_view section) const;

    std::vector<Layer> m_layers;
};

// Where a preset of this name would be.
fs::path presetFile(const std::string& name);

// A recipe can store no other.
void requireUtf8Path(const fs::path& path);

// Checks what no single key can: that the keys agree with each other, and that the recipe can be stored.
void requireTrainable(const Recipe& recipe);

} // namespace burnish
