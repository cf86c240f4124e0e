#include "models/files/adapter_key.h"

#include "adapters/tensor_names.h"
#include "core/text.h"
#include "models/files/name_table.h"

namespace burnish {
namespace {

struct SuffixAlias {
    std::string foreign;
    std::string ours;
    std::string moduleEnding; // What the suffix says of the layer, in the original code's words.
};

// The first that fits is meant.
std::vector<SuffixAlias> listSuffixAliases() {
    std::vector<SuffixAlias> aliases;
    // XLabs hangs its LoRAs on a block's attention processor, and numbers the image's stream 1 and the text's 2.
    for (const auto& [lora, layer] : {std::pair{"qkv_lora1", "img_attn.qkv"},
                                      {"proj_lora1", "img_attn.proj"},
                                      {"qkv_lora2", "txt_attn.qkv"},
                                      {"proj_lora2", "txt_attn.proj"},
                                      {"qkv_lora", "linear1_qkv"},
                                      {"proj_lora", "linear2"}})
        for (const auto& [matrix, suffix] : {std::pair{"down", downSuffix}, {"up", upSuffix}})
            aliases.push_back({concat(".processor.", lora, ".", matrix, ".weight"), suffix, concat(".", layer)});
    for (const AdapterPart& part : adapterParts()) {
        aliases.push_back({part.suffix, part.suffix});
        if (!part.kohyaSuffix.empty())
            aliases.push_back({part.kohyaSuffix, part.suffix});
        for (const std::string& foreign : part.otherSuffixes)
            aliases.push_back({foreign, part.suffix});
    }
    aliases.insert(aliases.end(), {{".lora_B.bias", loraBiasSuffix},
                                   {loraBiasSuffix, loraBiasSuffix},
                                   {".bias.diff", biasDifferenceSuffix},
                                   {".diff_b", biasDifferenceSuffix},
                                   {".b_norm", biasDifferenceSuffix},
                                   {".scale.diff", weightDifferenceSuffix},
                                   {".diff", weightDifferenceSuffix},
                                   {".w_norm", weightDifferenceSuffix},
                                   {".bias.set_weight", ".bias"},
                                   {".scale.set_weight", ".weight"},
                                   {".set_weight", ".weight"},
                                   {".base_layer.weight", ".weight"},
                                   {".base_layer.bias", ".bias"},
                                   {".alpha", alphaSuffix},
                                   {".weight", ".weight"},
                                   {".scale", ".weight"},
                                   {".bias", ".bias"}});
    return aliases;
}

// PEFT's state dict has the name that its user gave the adapter, as in `lora_A.style.weight`.
std::string withoutAdapterName(std::string name) {
    for (const std::string_view part : {".lora_A.", ".lora_B.", ".lora_magnitude_vector."})
        if (const size_t offset = name.find(part); offset != std::string::npos)
            name.erase(offset + part.size(), name.rfind('.') + 1 - offset - part.size());
    return name;
}

} // namespace

AdapterKey splitKey(const std::string& name) {
    static const std::vector<SuffixAlias> aliases = listSuffixAliases();
    const std::string plain = withoutAdapterName(name);
    const auto alias =
        std::ranges::find_if(aliases, [&](const SuffixAlias& each) { return plain.ends_with(each.foreign); });
    if (alias == aliases.end())
        return {name};
    return {plain.substr(0, plain.size() - alias->foreign.size()) + alias->moduleEnding, alias->ours};
}

std::string withUnderscores(std::string name) {
    std::ranges::replace(name, '.', '_');
    return name;
}

std::string canonicalKey(const std::string& module) {
    std::string spelling = withUnderscores("_" + upgradeLegacyKey(module + "."));
    for (const std::string_view wrapper :
         {"_base_model_", "_text_model_", "_language_model_", "_diffusion_model_", "_model_", "_processor_"})
        for (size_t offset = spelling.find(wrapper); offset != std::string::npos; offset = spelling.find(wrapper))
            spelling.erase(offset, wrapper.size() - 1);
    for (const std::string role : {"q", "k", "v", "out"}) // diffusers once named CLIP's projections as a UNet's.
        if (const std::string older = concat("_self_attn_to_", role, "_"); spelling.ends_with(older))
            return concat(spelling.substr(0, spelling.size() - older.size()), "_self_attn_", role, "_proj_");
    return spelling.ends_with("_to_out_") ? spelling + "0_" : spelling;
}

bool isDifference(const std::string& tensor) {
    return tensor.ends_with(weightDifferenceSuffix) || tensor.ends_with(biasDifferenceSuffix) ||
           tensor.ends_with(loraBiasSuffix);
}

bool isZeroInitAdapterKey(const std::string& foreignName) {
    return startsAtZero(splitKey(foreignName).suffix);
}

} // namespace burnish
