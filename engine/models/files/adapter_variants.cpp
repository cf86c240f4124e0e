#include "models/files/adapter_variants.h"

#include "core/error.h"
#include "core/text.h"
#include "models/weight_delta.h"

#include <ATen/ATen.h>

namespace burnish {
namespace {

// The tensors of one layer, among all those of a file.
class LayerFactors {
public:
    LayerFactors(LazyTensors& tensors, std::string module, fs::path file)
        : m_tensors(&tensors), m_module(std::move(module)), m_file(std::move(file)) {}

    // The core is [rank, rank, k, k], and `down` [rank, in]. Their product is the down matrix of a convolution.
    void absorbCore(const char* coreSuffix, const char* downSuffix) const {
        const LazyTensor core = take(coreSuffix, 4);
        const LazyTensor down = take(downSuffix, 2);
        require(core.shape[1] == down.shape[0]);
        put(downSuffix, {at::kFloat, {core.shape[0], down.shape[1], core.shape[2], core.shape[3]}, m_file, [=] {
                             return at::einsum("ijkl,jr->irkl", {inFp32(core), inFp32(down)}).contiguous();
                         }});
    }

    // In a LoHa or LoKr, the down matrix is flat, and beside a core the up matrix is stored as [rank, out].
    void absorbFlatCore(const char* coreSuffix, const char* upSuffix, const char* downSuffix) const {
        absorbCore(coreSuffix, downSuffix);
        const LazyTensor down = take(downSuffix, 4);
        put(downSuffix, down.reshaped({down.shape[0], down.values() / down.shape[0]}));
        put(upSuffix, take(upSuffix, 2).transposed());
    }

    // A LoKr with a whole w2 ignores its alpha, unless w1 has a rank to divide it by.
    void joinLokrW1() const {
        const LazyTensor up = take(".lokr_w1_a", 2);
        const LazyTensor down = take(".lokr_w1_b", 2);
        require(up.shape[1] == down.shape[0]);
        const auto alpha = m_tensors->find(m_module + ".alpha");
        const double scale = alpha != m_tensors->end() && m_tensors->contains(m_module + ".lokr_w2")
                                 ? alpha->second.reshaped({}).read().item<double>() / static_cast<double>(up.shape[1])
                                 : 1;
        put(".lokr_w1",
            {at::kFloat, {up.shape[0], down.shape[1]}, m_file, [=] { return inFp32(up).mm(inFp32(down)) * scale; }});
    }

private:
    static at::Tensor inFp32(const LazyTensor& tensor) { return tensor.read().to(at::kFloat); }

    void require(bool isSound) const {
        if (!isSound)
            throw incompleteAdapter(m_file, m_module);
    }

    // Without the 1 x 1 kernel that a matrix may have.
    LazyTensor take(const char* suffix, size_t dimensions) const {
        const auto found = m_tensors->extract(m_module + suffix);
        require(found && found.mapped().shape.size() >= dimensions && found.mapped().values() > 0);
        Shape shape = found.mapped().shape;
        shape.resize(dimensions);
        require(c10::multiply_integers(shape) == found.mapped().values());
        return found.mapped().reshaped(shape);
    }

    void put(const char* suffix, LazyTensor tensor) const { (*m_tensors)[m_module + suffix] = std::move(tensor); }

    LazyTensors* m_tensors;
    std::string m_module;
    fs::path m_file;
};

} // namespace

void requireKnownMethod(const TensorFile& file) {
    static const std::map<std::string, std::string> methods{
        {".oft_", "OFT"},         {".boft_", "BOFT"},
        {".a1.weight", "GLoRA"},  {".on_input", "IA3"},
        {".ia3_l", "IA3"},        {".lora_E", "AdaLoRA"},
        {".vera_lambda", "VeRA"}, {".lora_embedding_A", "PEFT's LoRA for embedding layers"}};
    static const std::map<std::string, std::string> networks{
        {"lora_controlnet", "a Control-LoRA"}, {"controlnet_", "a ControlNet"},    {"control_model.", "a ControlNet"},
        {"input_hint_block.", "a ControlNet"}, {"lllite_", "a ControlNet-LLLite"}, {"to_k_ip.", "an IP-Adapter"},
        {"ip_adapter", "an IP-Adapter"}};
    for (const auto& [name, tensor] : file.weights) {
        for (const auto& [sign, method] : methods)
            if (name.find(sign) != std::string::npos)
                throw badInput(
                    concat(file.path, " was trained with ", method, ". Burnish reads LoRA, DoRA, LoHa and LoKr."),
                    "Merge it into its base with the tool that made it, and use that model.");
        for (const auto& [sign, network] : networks)
            if (name.find(sign) != std::string::npos)
                throw badInput(concat(file.path, " is ", network, ", a network that runs beside the model."),
                               "Burnish does not run one. Give a LoRA or a fine-tuned model.");
    }
}

LazyTensors withPlainFactors(LazyTensors tensors) {
    for (const auto& entry : LazyTensors(tensors)) {
        const std::string& name = entry.first;
        const auto factorsBefore = [&](std::string_view suffix) -> std::optional<LayerFactors> {
            if (!name.ends_with(suffix))
                return std::nullopt;
            return LayerFactors(tensors, name.substr(0, name.size() - suffix.size()), entry.second.file);
        };
        if (const auto lora = factorsBefore(".lora_mid.weight"))
            lora->absorbCore(".lora_mid.weight", ".lora_down.weight");
        if (const auto loha = factorsBefore(".hada_t1")) {
            loha->absorbFlatCore(".hada_t1", ".hada_w1_a", ".hada_w1_b");
            loha->absorbFlatCore(".hada_t2", ".hada_w2_a", ".hada_w2_b");
        }
        if (const auto lokr = factorsBefore(".lokr_t2"))
            lokr->absorbFlatCore(".lokr_t2", ".lokr_w2_a", ".lokr_w2_b");
        if (const auto lokr = factorsBefore(".lokr_w1_a"))
            lokr->joinLokrW1();
    }
    return tensors;
}

} // namespace burnish
