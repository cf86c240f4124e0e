#include "models/files/delta_reader.h"

#include "core/hash.h"
#include "core/text.h"
#include "models/files/adapter_alphas.h"
#include "models/files/adapter_key_mapping.h"
#include "models/files/adapter_origin.h"
#include "models/files/adapter_variants.h"
#include "models/files/embedding_files.h"
#include "models/files/single_file.h"
#include "models/files/whole_differences.h"

#include <ATen/ATen.h>

namespace burnish {
namespace {

Error holdsNoWeights(const fs::path& file) {
    return badInput(concat(file, " holds no weights."), "`burnish inspect` says what it does hold.");
}

// A LoRA of zeros that an export has added for A1111. It could never learn.
bool isPlaceholder(const WeightDelta& delta, const std::string& layer) {
    return isTextEncoder(componentOf(layer)) && delta.methodOf(layer) == methods::lora() &&
           !delta.tensors.at(layer + downSuffix).read().any().item<bool>();
}

// A LoRA for fewer blocks has every name and shape of one that was trained on the first blocks alone.
void reportShallowness(const WeightDelta& delta, const Family& model, std::vector<Notice>& warnings) {
    const ComponentSpec& denoiser = model.pipeline().family->denoiser();
    if (!denoiser.adapterNames.hasAnyDepth)
        return;
    std::set<std::string> blocks;
    for (const auto& [name, layer] : model.metaLayers())
        if (componentOf(name) == denoiser.name && !layer->block.empty())
            blocks.insert(layer->block);
    const auto adapted =
        std::ranges::count_if(blocks, [&](const std::string& block) { return hasModule(delta.tensors, block); });
    if (adapted > 0 && adapted < std::ssize(blocks) && countModules(delta.tensors, layerOf(*blocks.begin())) == adapted)
        warnings.emplace_back(notices::AdapterShallower{delta.source, adapted, std::ssize(blocks)});
}

// Empty if the file has no VAE, or its VAE equals the base's at the file's precision.
std::string hashOfOtherVae(const TensorFile& file, const Pipeline& base) {
    if (!base.parts.contains(vaeName))
        return "";
    LazyTensors stored = prefixed("vae.", under("vae.", file.weights));
    for (const std::string& prefix : base.spec(vaeName).prefixes)
        stored.merge(prefixed(prefix, under(prefix, file.weights)));
    const LazyTensors fileVae = under("vae.", fromSingleFileNames(stored, base));
    if (fileVae.empty())
        return "";
    const LazyTensors baseVae = base.tensorsOf(vaeName);
    Hasher hasher;
    bool matchesBase = true;
    for (const auto& [name, lazy] : fileVae) {
        const at::Tensor tensor = lazy.read();
        matchesBase = matchesBase && baseVae.contains(name) && tensor.equal(baseVae.at(name).read().to(lazy.type));
        hasher.add(name).add(bytesOf(tensor.to(at::kFloat)));
    }
    return matchesBase ? "" : hasher.hex();
}

// Reads one file for one model, or for none.
class DeltaReader {
public:
    DeltaReader(const TensorFile& file, const Family* model)
        : m_file(&file), m_model(model), m_names(model), m_tensors(withPlainFactors(file.weights)),
          m_embeddings(extractEmbeddings(file, m_tensors, model)) {}

    const std::vector<Notice>& warnings() const { return m_warnings; }

    WeightDelta read(WeightsKind kind) {
        for (const std::string& token : embeddingsListedIn(m_file->metadata))
            if (!embeddingsByToken(m_embeddings).contains(token))
                m_warnings.emplace_back(
                    notices::EmbeddingMissing{token, m_file->path, embeddingFileBeside(m_file->path, token)});
        ToDiffusersKeys::MatchResult live = namingOrigin([&] { return m_names(m_tensors); });
        live.matched.insert(m_embeddings.begin(), m_embeddings.end());
        reportUnmatched(live);

        WeightDelta delta{m_file->path, live.matched};
        std::erase_if(delta.tensors, [](const auto& each) { return each.first.ends_with(alphaSuffix); });
        if (kind == WeightsKind::Ema)
            delta.tensors = averagesOf(delta.tensors);
        if (!resolveAlphas(delta, *m_file, live.matched, m_model != nullptr ? m_model->metaLayers() : LayerTable()))
            m_warnings.emplace_back(notices::AlphaAssumed{m_file->path});
        const auto hasEffect = [&](const auto& each) {
            return (startsAtZero(each.first) || isDifference(each.first)) &&
                   each.second.read().any().template item<bool>();
        };
        if (!delta.alphas.empty() && std::ranges::none_of(delta.tensors, hasEffect))
            m_warnings.emplace_back(notices::AdapterAllZeros{m_file->path});
        if (m_model == nullptr) {
            requireNoBaseNeeded(delta);
            return delta;
        }
        requireSameInputs(delta);
        namingOrigin([&] { fitToModel(delta, live.fused); });
        delta.otherVae = hashOfOtherVae(*m_file, m_model->pipeline());
        if (!delta.otherVae.empty())
            m_warnings.emplace_back(notices::OtherVaeIgnored{m_file->path});
        return delta;
    }

private:
    AdapterOrigin origin() const {
        LazyTensors all = m_tensors;
        all.insert(m_embeddings.begin(), m_embeddings.end());
        return {all, m_file->metadata};
    }

    Error withOrigin(const Error& misfit) const {
        return badInput(misfit.problem() + origin().describe(*m_model->pipeline().family), misfit.remedy())
            .about(misfit.keys());
    }

    template <class Work>
    std::invoke_result_t<Work> namingOrigin(const Work& work) const {
        try {
            return work();
        } catch (const Error& error) {
            throw error.isAbout("model.base") ? withOrigin(error) : error;
        }
    }

    [[noreturn]] void refuseUnmatched(const std::string& name) const {
        if (m_model == nullptr)
            throw badInput(
                concat(m_file->path, " has tensors of a kind that Burnish does not know, such as `", name, "`."),
                "`burnish inspect` says what it holds.");
        if (m_names.isOfOtherSize(name) || origin().rulesOut(*m_model->pipeline().family))
            throw withOrigin(misfit(m_file->path, concat("it has no layer for `", name, "`")));
        throw badInput(
            concat(m_file->path, " has names that Burnish does not know: this model has no layer for `", name,
                   "`. They are another model's, or another tool's spelling or method.", origin().statedArchitecture()),
            concat(otherModelRemedy,
                   " If this is that model, save the file again in kohya's, ComfyUI's or diffusers' format."))
            .about({"model.base"});
    }

    void reportUnmatched(ToDiffusersKeys::MatchResult& sorted) {
        if (sorted.matched.empty() && sorted.unmatched.empty())
            throw holdsNoWeights(m_file->path);
        const auto adapter = std::ranges::find_if(sorted.unmatched, [&](const std::string& name) {
            const std::string suffix = splitKey(name).suffix;
            return (isAdapterTensor(suffix) || (isDifference(suffix) && m_names.isOfOtherSize(name)) ||
                    name.find("lora") != std::string::npos) &&
                   !m_names.isOfMatchedEncoder(name, sorted.matched);
        });
        if (adapter != sorted.unmatched.end() || sorted.matched.empty())
            refuseUnmatched(adapter != sorted.unmatched.end() ? *adapter : sorted.unmatched.front());
        std::erase_if(
            sorted.unmatched, [&](const std::string& name) { // In a model, those without a dot are LDM's schedule.
                return name.starts_with("vae.") || (m_embeddings.empty() && name.find('.') == std::string::npos);
            });
        if (!sorted.unmatched.empty())
            m_warnings.emplace_back(
                notices::TensorsUnused{m_file->path, std::ssize(sorted.unmatched), sorted.unmatched.front()});
    }

    // A weight without an EMA uses its live value.
    LazyTensors averagesOf(const LazyTensors& live) {
        if (m_file->averages.empty())
            throw badInput(concat(m_file->path, " has no EMA weights."), "Use its live weights.");
        const fs::path& source = m_file->averages.begin()->second.file;
        LazyTensors averages = m_names(withPlainFactors(m_file->averages)).matched;
        std::erase_if(averages, [&](const auto& each) { return !live.contains(each.first); });
        if (averages.empty())
            throw badInput(concat("The EMA in ", source, " follows no weight of ", m_file->path,
                                  ": it has names such as `", m_file->averages.begin()->first, "`."),
                           "Give the EMA that was saved with these weights, or do without.");
        if (averages.size() < live.size())
            m_warnings.emplace_back(notices::EmaIncomplete{source, std::ssize(averages), std::ssize(live)});
        averages.insert(live.begin(), live.end());
        return averages;
    }

    static void requireNoBaseNeeded(const WeightDelta& delta) {
        for (const auto& [name, tensor] : delta.tensors)
            if (isDifference(name) || (isAdapterTensor(name) && !isCompleteAdapter(delta.shapesOf(layerOf(name)))))
                throw badInput(concat(delta.source, " cannot be read without the model that it was trained on."),
                               "Give it with --model.");
    }

    // BFL's Canny and Depth LoRAs double the inputs of the first layer, for the latents of a second image.
    void requireSameInputs(const WeightDelta& delta) const {
        const std::string layer = concat(transformerName, ".x_embedder");
        if (!delta.alphas.contains(layer))
            return;
        const at::Tensor weight = m_model->metaLayers().at(layer)->weight.tensor;
        if (changeShapeOf(delta.shapesOf(layer)) == Shape{weight.size(0), 2 * weight.size(1)})
            throw badInput(concat(delta.source, " is a control LoRA, such as Canny or Depth, which gives the model a "
                                                "second image as its input."),
                           "Burnish does not run one. Give an ordinary LoRA.");
    }

    void fitToModel(WeightDelta& delta, const std::map<std::string, FusedLayer>& fused) {
        addDifferencesToBase(delta, *m_model);
        if (const std::vector<std::string> layers = makeOtherAdaptersWhole(delta, fused, *m_model); !layers.empty()) {
            uint64_t bytes = 0;
            for (const auto& [name, difference] : delta.differences)
                bytes += sizeof(float) * difference.values();
            m_warnings.emplace_back(
                notices::AdaptersMadeWhole{delta.source, std::ssize(layers), layers.front(), bytes});
        }
        delta.requireFits(m_model->metaLayers());
        delta.extractAdapters([&](const std::string& layer) { return isPlaceholder(delta, layer); });
        reportShallowness(delta, *m_model, m_warnings);
    }

    const TensorFile* m_file;
    const Family* m_model;
    ToDiffusersKeys m_names;
    LazyTensors m_tensors; // Under the file's names, without the embeddings.
    LazyTensors m_embeddings;
    std::vector<Notice> m_warnings;
};

} // namespace

WeightDelta readDelta(const TensorFile& file, WeightsKind kind, const Family* model, const Notify& notify) {
    if (file.weights.empty())
        throw holdsNoWeights(file.path);
    requireKnownMethod(file);
    DeltaReader reader(file, model);
    const WeightDelta delta = reader.read(kind);
    std::ranges::for_each(reader.warnings(), notify); // Only if the file can be used.
    return delta;
}

} // namespace burnish
