#include "models/files/foreign_names.h"

#include "core/text.h"
#include "models/files/ldm_names.h"
#include "models/files/single_file.h"

namespace burnish {
namespace {

struct Ending {
    std::string_view theirs;
    const char* ours;
};

constexpr auto endings = std::to_array<Ending>({
    {".lora_A.weight", downSuffix},
    {".lora_B.weight", upSuffix},
    {".lora_A.default.weight", downSuffix},
    {".lora_B.default.weight", upSuffix},
    {".lora_down.weight", downSuffix},
    {".lora_up.weight", upSuffix},
    {".lora.down.weight", downSuffix},
    {".lora.up.weight", upSuffix},
    {"_lora.down.weight", downSuffix},
    {"_lora.up.weight", upSuffix},
    {".lora_linear_layer.down.weight", downSuffix},
    {".lora_linear_layer.up.weight", upSuffix},
    {".dora_scale", magnitudeSuffix},
    {".lora_magnitude_vector.weight", magnitudeSuffix},
    {".lora_magnitude_vector.default.weight", magnitudeSuffix},
    {magnitudeSuffix, magnitudeSuffix},
    {firstUpSuffix, firstUpSuffix},
    {firstDownSuffix, firstDownSuffix},
    {secondUpSuffix, secondUpSuffix},
    {secondDownSuffix, secondDownSuffix},
    {gridSuffix, gridSuffix},
    {tileSuffix, tileSuffix},
    {tileUpSuffix, tileUpSuffix},
    {tileDownSuffix, tileDownSuffix},
    {".base_layer.weight", ".weight"},
    {".base_layer.bias", ".bias"},
    {".alpha", alphaSuffix},
    {".weight", ".weight"},
    {".bias", ".bias"},
});

const Ending* endingOf(const std::string& name) {
    const auto* found = std::ranges::find_if(endings, [&](const Ending& each) { return name.ends_with(each.theirs); });
    return found == endings.end() ? nullptr : found;
}

std::string withUnderscores(std::string name) {
    std::ranges::replace(name, '.', '_');
    return name;
}

// Without the names of wrappers.
std::string spellingOf(const std::string& module) {
    std::string spelling = "_" + withUnderscores(presentName(module + "."));
    for (const std::string_view wrapper :
         {"_base_model_", "_text_model_", "_diffusion_model_", "_model_", "_processor_"})
        if (const size_t place = spelling.find(wrapper); place != std::string::npos)
            spelling.erase(place, wrapper.size() - 1);
    for (const std::string role : {"q", "k", "v", "out"}) // diffusers once named CLIP's projections as a UNet's.
        if (const std::string older = concat("_self_attn_to_", role, "_"); spelling.ends_with(older))
            return concat(spelling.substr(0, spelling.size() - older.size()), "_self_attn_", role, "_proj_");
    return spelling.ends_with("_to_out_") ? spelling + "0_" : spelling;
}

std::vector<std::string> prefixesOf(const std::string& component) {
    if (component == unetName)
        return {"", "unet.", "lora_unet.", "lycoris."};
    if (component == textName)
        return {"", "text_encoder.", "lora_te.", "lora_te1."};
    return {"text_encoder_2.", "lora_te2."};
}

} // namespace

KohyaNames::KohyaNames(const Pipeline& pipeline)
    : m_isXl(pipeline.architecture == Architecture::Sdxl),
      m_unet(m_isXl ? ldmUnetNames(pipeline.parts.at(unetName).config) : NameTable()) {}

std::string KohyaNames::operator()(const std::string& layer) const {
    const std::string component = componentOf(layer);
    if (component == unetName)
        return withUnderscores("lora_unet." + m_unet.toTheirs(pathOf(layer)));
    const char* number = component == secondTextName ? "2" : "1";
    return withUnderscores(concat("lora_te", m_isXl ? number : "", ".", storedTextName(pathOf(layer))));
}

ForeignNames::ForeignNames(const Family* model) : m_model(model) {
    if (model == nullptr)
        return;
    m_layers = model->outline();
    const NameTable ldm = ldmUnetNames(model->pipeline().parts.at(unetName).config);
    for (const auto& [name, layer] : m_layers) {
        for (const std::string& prefix : prefixesOf(componentOf(name))) {
            m_layerBySpelling[spellingOf(prefix + pathOf(name))] = name;
            m_layerBySpelling[spellingOf(prefix + ldm.toTheirs(pathOf(name)))] = name;
        }
    }
}

// A linear layer in one file may be a 1 x 1 convolution in another.
LazyTensor ForeignNames::fitted(const std::string& name, const LazyTensor& tensor) const {
    if (name.ends_with(magnitudeSuffix))
        return tensor.reshaped({tensor.values()});
    const bool hasKernel = name.ends_with(".weight") || name.ends_with(tileSuffix);
    if (!hasKernel || !m_layers.contains(layerOf(name)) || tensor.shape.size() < 2 ||
        tensor.values() != tensor.shape[0] * tensor.shape[1])
        return tensor;
    Shape shape = tensor.shape;
    shape.resize(std::max<int64_t>(2, m_layers.at(layerOf(name))->weight.tensor.dim()), 1);
    return tensor.reshaped(shape);
}

ForeignNames::Sorted ForeignNames::operator()(const LazyTensors& tensors) const {
    Sorted sorted;
    for (const auto& [name, tensor] :
         m_model == nullptr ? tensors : fromSingleFileNames(tensors, m_model->pipeline())) {
        const Ending* ending = endingOf(name);
        const std::string module = name.substr(0, name.size() - (ending == nullptr ? 0 : ending->theirs.size()));
        const auto layer = m_layerBySpelling.find(spellingOf(module));
        if (ending == nullptr || (m_model != nullptr && layer == m_layerBySpelling.end())) {
            if (!name.ends_with("position_ids"))
                sorted.strangers.push_back(name);
            continue;
        }
        const std::string ours = (m_model == nullptr ? module : layer->second) + ending->ours;
        if (!sorted.ours.emplace(ours, fitted(ours, tensor)).second)
            throw badInput(concat(tensor.file, " holds `", ours, "` twice, once as `", name, "`."),
                           "Save the model that is meant in a file of its own.");
    }
    return sorted;
}

bool isAdapterOutput(const std::string& foreignName) {
    const Ending* ending = endingOf(foreignName);
    return ending != nullptr && startsAtZero(ending->ours);
}

} // namespace burnish
