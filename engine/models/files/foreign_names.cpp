#include "models/files/foreign_names.h"

#include "core/text.h"
#include "formats/fp8.h"
#include "models/files/flux_files.h"
#include "models/files/fused_adapters.h"
#include "models/files/ldm_names.h"
#include "models/files/single_file.h"

namespace burnish {
namespace {

struct Ending {
    std::string theirs;
    std::string ours;
};

std::vector<Ending> listEndings() {
    std::vector<Ending> endings;
    for (const AdapterPart& part : adapterParts()) {
        endings.push_back({part.suffix, part.suffix});
        if (!part.kohyaSuffix.empty())
            endings.push_back({part.kohyaSuffix, part.suffix});
        for (const std::string& theirs : part.otherSuffixes)
            endings.push_back({theirs, part.suffix});
    }
    endings.insert(endings.end(), {{".base_layer.weight", ".weight"},
                                   {".base_layer.bias", ".bias"},
                                   {".alpha", alphaSuffix},
                                   {".weight", ".weight"},
                                   {".scale", ".weight"},
                                   {".bias", ".bias"}});
    return endings;
}

const Ending* endingOf(const std::string& name) {
    static const std::vector<Ending> endings = listEndings();
    const auto found = std::ranges::find_if(endings, [&](const Ending& each) { return name.ends_with(each.theirs); });
    return found == endings.end() ? nullptr : &*found;
}

// The whole name, if it has no ending that we know.
std::string moduleOf(const std::string& name, const Ending* ending) {
    return name.substr(0, name.size() - (ending == nullptr ? 0 : ending->theirs.size()));
}

// LyCORIS's `dora_scale` is [1, in, ...] or [out, 1, ...]. PEFT's magnitude is [out] or [1, out, 1, 1].
LazyTensor withOurMagnitudes(const LazyTensor& tensor, const Ending& ending) {
    if (ending.ours != magnitudeSuffix)
        return tensor;
    const bool isAlongInputs = tensor.shape.size() > 1 && tensor.shape[0] == 1 &&
                               (tensor.shape.size() == 2 || ending.theirs == doraScaleSuffix);
    return tensor.reshaped(isAlongInputs ? Shape{1, tensor.values()} : Shape{tensor.values()});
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
        for (size_t place = spelling.find(wrapper); place != std::string::npos; place = spelling.find(wrapper))
            spelling.erase(place, wrapper.size() - 1);
    for (const std::string role : {"q", "k", "v", "out"}) // diffusers once named CLIP's projections as a UNet's.
        if (const std::string older = concat("_self_attn_to_", role, "_"); spelling.ends_with(older))
            return concat(spelling.substr(0, spelling.size() - older.size()), "_self_attn_", role, "_proj_");
    return spelling.ends_with("_to_out_") ? spelling + "0_" : spelling;
}

std::vector<std::string> prefixesOf(const std::string& component, const Pipeline& pipeline) {
    if (!isTextEncoder(component))
        return {"", component + ".", "lora_unet.", "lora_transformer.", "lycoris."};
    std::vector<std::string> prefixes{"text_encoder_2.", "lora_te2.", "lora_te3."};
    if (component == textName)
        prefixes = {"", "text_encoder.", "lora_te.", "lora_te1."};
    if (isFlux(pipeline.architecture))
        prefixes.push_back(prefixInFluxFile(component, pipeline));
    return prefixes;
}

} // namespace

KohyaNames::KohyaNames(const Pipeline& pipeline)
    : m_pipeline(&pipeline),
      m_unet(pipeline.architecture == Architecture::Sdxl ? ldmUnetNames(pipeline.parts.at(unetName).config)
                                                         : NameTable()) {
    if (pipeline.architecture != Architecture::Flux2)
        return;
    for (const FluxModule& module : fluxModules(FluxConfig(pipeline.parts.at(transformerName).config)))
        if (const std::string& path = module.ours.front();
            path.starts_with("time_guidance_embed.") || path.find("_stream_modulation") != std::string::npos)
            m_originalNames[concat(transformerName, ".", path)] = module.theirs;
}

std::string KohyaNames::operator()(const std::string& layer) const {
    const Architecture architecture = m_pipeline->architecture;
    const std::string component = componentOf(layer);
    if (m_originalNames.contains(layer))
        return withUnderscores("lora_unet." + m_originalNames.at(layer));
    if (!isTextEncoder(component))
        return withUnderscores(concat("lora_", component, ".", m_unet.toTheirs(pathOf(layer))));
    if (!isClip(component, architecture))
        return architecture == Architecture::Flux1 ? withUnderscores("lora_te3." + pathOf(layer))
                                                   : prefixInFluxFile(component, *m_pipeline) + pathOf(layer);
    const char* number = component == secondTextName ? "2" : "1";
    return withUnderscores(concat("lora_te", m_pipeline->parts.contains(secondTextName) ? number : "", ".",
                                  storedTextName(pathOf(layer))));
}

ForeignNames::ForeignNames(const Family* model) : m_model(model) {
    if (model == nullptr)
        return;
    m_layers = model->outline();
    const Pipeline& pipeline = model->pipeline();
    const bool hasUnet = pipeline.parts.contains(unetName);
    const NameTable ldm = hasUnet ? ldmUnetNames(pipeline.parts.at(unetName).config) : NameTable();
    for (const auto& [name, layer] : m_layers) {
        for (const std::string& prefix : prefixesOf(componentOf(name), pipeline)) {
            m_layerBySpelling[spellingOf(prefix + pathOf(name))] = name;
            m_layerBySpelling[spellingOf(prefix + ldm.toTheirs(pathOf(name)))] = name;
        }
    }
    if (hasUnet)
        return;
    const FluxConfig config(pipeline.parts.at(transformerName).config);
    m_fusedWidth = config.width();
    for (const FluxModule& module : fluxModules(config))
        for (const std::string& prefix : prefixesOf(transformerName, pipeline))
            if (m_layers.contains(concat(transformerName, ".", module.ours.front())))
                m_fusedBySpelling[spellingOf(prefix + module.theirs)] = module;
}

LazyTensors ForeignNames::withoutFusing(const LazyTensors& tensors) const {
    LazyTensors renamed;
    std::map<std::string, LazyTensors> bySpelling;
    for (const auto& [name, tensor] : tensors) {
        const Ending* ending = endingOf(name);
        const std::string spelling = spellingOf(moduleOf(name, ending));
        if (ending == nullptr || !m_fusedBySpelling.contains(spelling) ||
            !bySpelling[spelling].emplace(ending->ours, withOurMagnitudes(tensor, *ending)).second)
            renamed[name] = tensor;
    }
    for (const auto& [spelling, parts] : bySpelling)
        renamed.merge(unfused(parts, m_fusedBySpelling.at(spelling), m_fusedWidth));
    return renamed;
}

// A linear layer in one file may be a 1 x 1 convolution in another.
LazyTensor ForeignNames::fitted(const std::string& name, const LazyTensor& tensor) const {
    const bool hasKernel = isAdapterTensor(name) ? adapterPartOf(name)->hasKernel : name.ends_with(".weight");
    if (!hasKernel || !m_layers.contains(layerOf(name)) || tensor.shape.size() < 2 ||
        tensor.values() != tensor.shape[0] * tensor.shape[1])
        return tensor;
    Shape shape = tensor.shape;
    shape.resize(std::max<int64_t>(2, m_layers.at(layerOf(name))->weight.tensor.dim()), 1);
    return tensor.reshaped(shape);
}

ForeignNames::Sorted ForeignNames::operator()(const LazyTensors& tensors) const {
    Sorted sorted;
    LazyTensors stored = withoutFp8(tensors);
    if (m_model != nullptr)
        stored = m_fusedBySpelling.empty() ? fromSingleFileNames(stored, m_model->pipeline()) : withoutFusing(stored);
    for (const auto& [name, tensor] : stored) {
        const Ending* ending = endingOf(name);
        const std::string module = moduleOf(name, ending);
        const auto layer = m_layerBySpelling.find(spellingOf(module));
        if (ending == nullptr || (m_model != nullptr && layer == m_layerBySpelling.end())) {
            if (!name.ends_with("position_ids"))
                sorted.strangers.push_back(name);
            continue;
        }
        const std::string ours = (m_model == nullptr ? module : layer->second) + ending->ours;
        if (!sorted.ours.emplace(ours, fitted(ours, withOurMagnitudes(tensor, *ending))).second)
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
