#pragma once

#include "recipe/recipe.h"

#include <memory>

namespace c10 {
struct Device;
}

// The table of model families. Its rows are defined in families/; the functions in a row work on tensors, so only
// models/ and the folders above it call them. A function may be null unless it is marked as required.
namespace burnish {

class ConfigFile;
class Family;
class NameTable;
struct FusedLayer;
struct InferredConfig;
struct LazyTensor;
struct Pipeline;
struct TensorFile;
struct WeightFiles;
using LazyTensors = std::map<std::string, LazyTensor>;

enum class Role : std::uint8_t { TextEncoder, Autoencoder, Denoiser };

struct TokenizerSpec {
    std::string folder;         // In a diffusers model.
    std::string className;      // In transformers.
    bool isReplaceable = false; // By `model.tokenizer`. At most one in a family.
    // A model that lacks it gets the one in this folder of Burnish's resources, or else the one that lies near its
    // encoder or in this folder of ComfyUI. With neither, it is CLIP's.
    std::string resourceFolder;
    std::string comfyFolder;
    std::string hubId;
    bool padsWithZero = false;                     // CLIP only: OpenCLIP pads with token 0.
    std::map<std::string, std::string> extraFiles; // By name: what an exported folder gets if it lacks them.
};

// A component that is published as a file of its own.
struct PublishedFile {
    std::string title;
    std::string hubId;
    std::vector<std::string> stems; // Its usual file names, the most precise weights first.
    std::string modelType;          // A text encoder's config must have this `model_type`.
};

// How a denoiser's adapters are written for ComfyUI.
enum class AdapterLayout : std::uint8_t {
    Kohya,          // `lora_unet_` and underscores. LoRAs are fused as the original layers are.
    DiffusersNames, // As ai-toolkit writes them: a prefix and dots, with q, k and v apart.
    OriginalNames,  // The same, but with the names of the original code.
};

// How other tools name a component's layers in an adapter file.
struct AdapterNames {
    std::string kohyaPrefix; // A text encoder without one has `prefix` and dots, as ComfyUI expects.
    AdapterLayout layout = AdapterLayout::Kohya;
    std::string prefix = "diffusion_model."; // Before a name with dots.
    bool loadsInDiffusers = true;
    bool peftUsesStoredNames = false;
    bool needsWholeAttention = false; // A1111 skips an attention unless q, k, v and out all have an adapter.
    bool hasAnyDepth = false;         // Its models may differ in nothing but their number of blocks.
    // The layers that a denoiser's original code names differently from diffusers, or fuses.
    NameTable (*originalNames)(const ConfigFile&) = nullptr;
    std::vector<FusedLayer> (*fusedLayers)(const ConfigFile&) = nullptr;
    // The layers that kohya's files call `lora_unet_<original name>` even where no layer is fused.
    NameTable (*kohyaNames)(const ConfigFile&) = nullptr;
};

struct ComponentSpec {
    std::string name; // Its diffusers folder, and the first part of its tensors' names.
    Role role = Role::Denoiser;
    std::vector<std::string> classes; // In diffusers or transformers, the published one first.
    std::optional<TokenizerSpec> tokenizer;
    std::vector<std::string> prefixes; // In a single file. It is read from any, and written to the first.
    // Its name inside the denoiser's single file, if it lies there. `model.transformer` then replaces it too.
    std::string moduleInDenoiser;
    std::vector<std::string> markers; // Modules that identify it, by their diffusers names.
    PublishedFile published;
    AdapterNames adapterNames;
    bool overflowsFp16 = false;

    // The key maps of a single file. Tensors that already have diffusers' names keep them. `config` is null for a whole
    // network, whose tensors show its layout.
    LazyTensors (*toDiffusers)(const LazyTensors&, const ConfigFile* config) = nullptr;
    LazyTensors (*toOriginal)(const LazyTensors&, const ConfigFile&) = nullptr;
    std::string (*storedName)(const std::string& path) = nullptr;  // A tensor's name in a diffusers folder.
    InferredConfig (*inferConfig)(const WeightFiles&) = nullptr;   // Required if the family has `detect`.
    void (*validateFile)(const TensorFile&) = nullptr;             // Checks a replacement file.
    const ComponentSpec* (*variantFor)(const Pipeline&) = nullptr; // The size variant for this model, or null.

    bool isInDenoiserFile() const { return role == Role::Denoiser || !moduleInDenoiser.empty(); }
    bool isOfTransformers() const { return role == Role::TextEncoder && moduleInDenoiser.empty(); }
};

struct Licence {
    std::string hubId; // The hub's short name for it.
    std::string name;  // Empty if a model states none.
    std::string terms; // What it forbids, in sentences. Empty for a permissive or unknown one.
};

struct CatalogueModel {
    std::string base; // As `model.base` takes it: a hub id, or a path.
    std::string name;
    std::string note;           // A sentence or two.
    std::string licence;        // Empty if unknown. In a FamilySpec, the hub's licence id.
    uint64_t bytes = 0;         // On the disk, or to download.
    uint64_t trainingBytes = 0; // Roughly, for a LoRA at batch size 1 with gradient checkpointing. 0 if unknown.
    bool suitsCpu = false;
    bool isFirstChoice = false; // Recommended on any GPU that it fits.
    std::string licenceTerms;

    static constexpr uint64_t megabyte = 1'000'000;
    static constexpr uint64_t gibibyte = 1UL << 30U;
};

// What an export's metadata calls the family.
struct ExportNames {
    std::string modelSpec; // modelspec.architecture
    std::string kohya;     // ss_base_model_version
    std::string networkModule = "networks.lora";
    bool isV2 = false;
};

// What other tools assume of the family, which decides the hints that go with an export.
struct ExportHints {
    int64_t defaultClipSkip = 1;
    int64_t unusedClipLayers = 0; // ComfyUI counts them in its clip skip.
    bool hasA1111ClipSkip = false;
    bool detectsVPrediction = false; // In a whole model.
};

struct FamilySpec {
    std::string id;
    std::string title;
    std::string editingTitle;                 // Of its models that take reference images. Empty if none does.
    std::vector<std::string> pipelineClasses; // In model_index.json, the published one first.
    std::string indexExtras = "{}";           // JSON: what the published index holds besides its components.
    bool isModularOnly = false;               // diffusers has only a modular pipeline for it.
    std::string scheduler;                    // JSON: the config for a model that comes without one. May be empty.
    std::vector<ComponentSpec> components;    // The denoiser first.
    std::string preset;                       // For a model of the published size.
    std::set<std::string> recipeKeys;         // The family-specific keys that it uses.
    std::vector<CatalogueModel> catalogue;
    Licence licence;           // Its own, if it has one.
    std::string baseModel;     // The hub id for another tool's config that names no model.
    bool isSelectable = false; // `model.family` can force it for a single file.
    // Set if ComfyUI keeps a file for each component: a regex found in the bare letters of such a denoiser's path.
    // The loader then looks for the other components, their configs and the tokenizers near a lone denoiser, and a run
    // records them.
    std::string splitFilePattern;
    ExportHints exportHints;
    bool suitsShortCaptions = false; // Its text encoders are CLIP's.

    // Whether a single file holds its denoiser, from the header alone. Null if the family has no such format.
    bool (*detect)(const TensorFile&) = nullptr;
    bool (*isWholeModel)(const TensorFile&) = nullptr; // Where `detect` also accepts a fine-tuned denoiser, or throws.
    bool (*detectFolder)(const Pipeline&) = nullptr;   // Tells it from an earlier row with the same pipeline class.
    // A folder in a layout other than diffusers'.
    bool (*isOtherLayout)(const fs::path&) = nullptr;
    Pipeline (*readOtherLayout)(const fs::path&, Prediction) = nullptr;
    // Once a single file's components are found: sets the scheduler, and refuses a variant that cannot be trained.
    void (*readFileSettings)(Pipeline&, const TensorFile&) = nullptr;
    void (*writeFileSettings)(LazyTensors&, const Pipeline&) = nullptr; // Adds marker tensors to a single file.
    void (*finishPipeline)(Pipeline&) = nullptr; // Once a model in any format has all its components.
    ExportNames (*exportNames)(const Pipeline&, Prediction) = nullptr;                      // Required.
    std::unique_ptr<Family> (*open)(Pipeline, const ModelSettings&, c10::Device) = nullptr; // Required.

    const ComponentSpec& denoiser() const { return components.front(); }
    const ComponentSpec* findComponent(const std::string& name) const;
    const ComponentSpec* replaceableTokenizerOwner() const;
    bool hasSplitFiles() const { return !splitFilePattern.empty(); }
    bool uses(const std::string& recipeKey) const { return recipeKeys.contains(recipeKey); }
    std::set<std::string> unusedKeys() const; // The recipe keys that do not apply to it.
    // Early single-network models were published without subfolders.
    bool mayBeFlat() const { return components.size() == 1; }
};

const std::vector<FamilySpec>& familySpecs();
const FamilySpec& familySpec(const std::string& id);                  // Throws if it is unknown.
const FamilySpec* familyOfPipeline(const std::string& pipelineClass); // The first that has it, or null.
std::string listFamilies();                                           // Their titles, as "A, B or C".
std::string listEditingFamilies();
// The values of `model.family`, as (id, id) pairs for oneOf().
std::vector<std::pair<std::string, std::string>> familyChoices();

} // namespace burnish
