#pragma once

#include "core/text.h"
#include "recipe/family_spec.h"
#include "recipe/importers/config_import.h"
#include "recipe/importers/foreign_settings.h"

namespace burnish {

bool isFlowFamily(const std::string& id); // False for `auto`.

// A recipe being made from another tool's settings, and the steps that the tools have in common. `key` is always the
// other tool's key.
class Conversion {
public:
    explicit Conversion(const ConfigRequest& request)
        : foreign(resolvePath(request.file)), m_request(request), m_folders{foreign.file().parent_path()} {}

    // A value that the recipe cannot take is blamed on `key`.
    template <class T>
    void put(const std::string& recipeKey, const T& value, const std::string& key = "") {
        draft.addLiteral(recipeKey, toText(value), foreign.locationOf(key));
    }
    // Skips a number that is absent or 0.
    void copyNumber(const std::string& key, const std::string& recipeKey);
    // `fallback` is the other tool's default.
    void copyNumber(const std::string& key, const std::string& recipeKey, double fallback);

    // Where the path is on this machine. One that is missing stays as it is, and the report asks for it.
    fs::path locate(const std::string& key, const std::string& fallback = "");
    // Paths are from now on looked for from that file's folder first.
    void lookBeside(const fs::path& file) { m_folders.insert(m_folders.begin(), file.parent_path()); }

    // The id of the family of the model that importModel will use, if any. `auto` if its files or its hub id do not
    // show it.
    std::optional<std::string> familyIdOf(const std::string& key) const;
    // Sets `family` by any tool's name for it. For a name that is not known, the model at `modelKey` decides.
    void chooseFamily(const std::string& name, const std::string& modelKey);
    bool isFlow() const { return isFlowFamily(family); }
    void importModel(const std::string& key);
    void importComponent(const std::string& key, const std::string& recipeKey);
    void addFrozenAdapter(const FrozenAdapterSettings& adapter);
    // A hub id, or else where the path is.
    std::string locateModel(const std::string& key, bool mayBeHubFile = false);

    // Of the paths that were given as data, the first that `format` converts, which then counts as given no longer.
    std::optional<fs::path> takeGivenFile(void (*format)(Conversion&));
    // If no images were given either: the one dataset file in the config's folder.
    void useDatasetFileBeside();
    // Adds it to `data` with the path at `pathKey`, unless the given images replace it. Returns whether it did.
    bool addDataset(DataSource source, const std::string& pathKey);
    // Completes `data`. Paths from --data get the settings of `like`, which came from `keys`.
    void finishData(const DataSource& like, const std::string& keys);
    // Throws unless `data` has images to train on. The reasons are those for which datasets were left out.
    void requireAnyDataset(const std::set<std::string>& reasons) const;
    void checkCaptionExtension(const std::string& key);
    bool isDataGiven() const { return !m_request.data.empty(); }
    // Adds one to the run's resolutions, and returns the side of its square.
    int64_t importResolution(const std::string& key, double width, double height);

    // Import the resolutions first.
    void setLength(int64_t steps, const std::string& epochsKey, int64_t epochs, int64_t batchSize);
    // By the other tool's epochs. These are 0 while the images are not known.
    int64_t stepsPerEpoch();
    int64_t totalSteps() { return m_epochs > 0 ? m_epochs * stepsPerEpoch() : m_steps; }
    // A value below 1 is a fraction of the total steps.
    void putSteps(const std::string& recipeKey, double steps, const std::string& key);

    void requireGroups(const std::string& remedy) const;
    // Its arguments are under `section`, by PyTorch's names. Import the groups first. Returns `optimizer.name`.
    std::string importOptimizer(const std::string& key, const std::string& section);
    void importSampler(const std::string& key);
    // Makes an item of a prompt with options such as `--n blurry --w 768` after it.
    void expandPrompt(const std::string& item, const std::string& line);
    // Items with `prompt`, `negative_prompt`, `width`, `height`, `seed`, `diffusion_steps`, `cfg_scale` and
    // `reference*`.
    void importSamples(const std::vector<std::string>& items);
    void saveEveryEpochs(const std::string& key, int64_t epochs);
    void sampleEveryEpochs(const std::string& key, int64_t epochs);
    // The full key in the first item that sets `key`. Items that differ are reported as changed.
    std::string commonKey(const std::vector<std::string>& items, const std::string& key);

    ForeignSettings foreign;
    std::string family;
    RecipeDraft draft; // Everything but `groups` and `data`.
    std::vector<Group> groups;
    std::vector<DataSource> data;

private:
    std::optional<fs::path> find(const std::string& spelling) const;
    int64_t countItems() const;
    int64_t ownEpochs(int64_t foreignEpochs) const;
    void importProdigy(const std::string& key, const std::string& section);
    void replaceRates(const std::string& key, double rate, const std::string& reason);

    ConfigRequest m_request;
    std::vector<fs::path> m_folders;
    std::vector<FrozenAdapterSettings> m_adapters;
    std::map<fs::path, std::string> m_spellings; // Each located path, as the config spells it.
    std::set<int64_t> m_resolutions;
    int64_t m_steps = 0;
    int64_t m_epochs = 0;
    int64_t m_batchSize = 1;
    std::optional<int64_t> m_items;
};

inline constexpr const char* supportedMethodsRemedy =
    "Choose LoRA, DoRA, LoHa, LoKr, an embedding or a full fine-tune.";
inline constexpr const char* importWeightsRemedy =
    "To continue from its weights, run `burnish import WEIGHTS RECIPE --out RUN`.";

// The patterns of the denoiser's blocks, in a flow model.
std::vector<std::string> blocksOf(const std::string& family);

// LyCORIS's full_matrix: a rank so high that the second Kronecker factor is not decomposed.
void useFullMatrix(Group& lokr);

} // namespace burnish
