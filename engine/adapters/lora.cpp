#include "adapters/adapter.h"

#include <ATen/ATen.h>
#include <nlohmann/json.hpp>

// LoRA (Hu et al. 2021): the weight changes by up * down.
namespace burnish {
namespace {

PartShapes loraShapes(const Group& group, const Shape& weight) {
    Shape down = weight;
    down[0] = group.rank;
    Shape up{weight[0], group.rank};
    up.resize(weight.size(), 1);
    return {{downSuffix, down}, {upSuffix, up}};
}

} // namespace

Method methods::lora() {
    static const MethodSpec spec{
        .key = "lora",
        .title = "LoRA",
        .recipeKeys = {"match", "rank", "alpha", "dropout", "rank_dropout", "module_dropout", "lora_plus"},
        .otherNames = {"networks.lora", "lora", "locon"},
        .parts = {{.suffix = downSuffix,
                   .init = AdapterPart::Init::KaimingUniform,
                   .hasKernel = true,
                   .kohyaSuffix = ".lora_down.weight",
                   .otherSuffixes = {".lora_A", ".lora.down.weight", "_lora.down.weight",
                                     ".lora_linear_layer.down.weight"}},
                  {.suffix = upSuffix,
                   .hasRowPerOutput = true,
                   .hasKernel = true,
                   .takesRankDropout = true,
                   .kohyaSuffix = ".lora_up.weight",
                   .otherSuffixes = {".lora_B", ".lora.up.weight", "_lora.up.weight", ".lora_linear_layer.up.weight"}}},
        .shapes = loraShapes,
        .isComplete = [](const PartShapes& parts) { return canMultiply(parts, upSuffix, downSuffix); },
        .rank = [](const PartShapes& parts) { return rowsOf(parts, downSuffix); },
        .delta = [](const Adapter& adapter, const BaseWeight&) { return adapter.scaledProduct(upSuffix, downSuffix); },
        .loraRank = [](int64_t rank) { return rank; },
        .peftConfig = [](const Group&) { return nlohmann::json{{"peft_type", "LORA"}}; },
    };
    return &spec;
}

} // namespace burnish
