#pragma once

#include "core/text.h"
#include "recipe/family_spec.h"
#include "recipe/importers/config_import.h"
#include "recipe/importers/foreign_settings.h"

namespace burnish {

// A recipe being made from another tool's settings, and the steps that the tools have in common. Every `key` is one of
// theirs, and `ours` is one of the recipe's.
class Conversion {
public:
    explicit Conversion(const ConfigRequest& request) : theirs(resolvePath(request.file)), m_request(request) {}

    // A value that the recipe cannot take is blamed on `key`.
    template <class T>
    void put(const std::string& ours, const T& value, const std::string& key = "") {
        draft.addLiteral(ours, toText(value), theirs.placeOf(key));
    }
    // A number, if it is given and is not 0.
    void copyNumber(const std::string& key, const std::string& ours);
    // A number, or else their default.
    void copyNumber(const std::string& key, const std::string& ours, double fallback);

    // Where the path is on this machine. One that is missing stays as it is, and the report asks for it.
    fs::path locate(const std::string& key, const std::string& fallback = "");
    // The id of the family of the model that importModel will use, if any. `auto` if its files or its hub id do not
    // show it.
    std::optional<std::string> familyIdOf(const std::string& key) const;
    void importModel(const std::string& key, const std::string& family);
    void importComponent(const std::string& key, const std::string& ours);
    // Ends the list of `data`. Given images get the settings of `like`, which those keys have set.
    void finishData(const DataSource& like, const std::string& keys);
    bool isDataGiven() const { return !m_request.data.empty(); }
    // Returns the side of the square.
    int64_t importResolution(const std::string& key, double width, double height);

    void setLength(int64_t steps, int64_t epochs, int64_t batchSize);
    // These are 0 while the images are not known.
    int64_t stepsPerEpoch();
    int64_t totalSteps() { return m_epochs > 0 ? m_epochs * stepsPerEpoch() : m_steps; }
    // Steps, or below 1 a share of the run.
    void putSteps(const std::string& ours, double steps, const std::string& key);

    // Its arguments are under `section`, by PyTorch's names. The groups must be there. Returns our name for it.
    std::string importOptimizer(const std::string& key, const std::string& section);
    void importSampler(const std::string& key);
    // Items with `prompt`, `negative_prompt`, `width`, `height`, `diffusion_steps` and `cfg_scale`.
    void importSamples(const std::vector<std::string>& items);
    void sampleEveryEpochs(const std::string& key, int64_t epochs);
    // The one of this key in each item that the recipe follows.
    std::string commonKey(const std::vector<std::string>& items, const std::string& key);

    ForeignSettings theirs;
    RecipeDraft draft; // All but the two lists.
    std::vector<Group> groups;
    std::vector<DataSource> data;

private:
    std::optional<fs::path> find(const std::string& spelling) const;
    void importProdigy(const std::string& key, const std::string& section);
    void replaceRates(const std::string& key, double rate, const std::string& reason);

    ConfigRequest m_request;
    std::map<fs::path, std::string> m_spellings; // Of what has been located.
    int64_t m_steps = 0;
    int64_t m_epochs = 0;
    int64_t m_batchSize = 1;
    std::optional<int64_t> m_items;
};

inline constexpr const char* supportedFamiliesRemedy =
    "It converts configs for Stable Diffusion 1.x, 2.x and SDXL. For FLUX.1 "
    "or FLUX.2 klein, choose the model and start from its preset.";
inline constexpr const char* supportedMethodsRemedy =
    "Choose LoRA, DoRA, LoHa, LoKr, an embedding or a full fine-tune.";
inline constexpr const char* importWeightsRemedy = "To continue from its weights, give that file to `burnish import`.";

// Gives a LoKr the rank that leaves its tiles whole.
void useFullMatrix(Group& lokr);

} // namespace burnish
