#include "adapters/adapter.h"
#include "adapters/table.h"

#include <ATen/ATen.h>
#include <nlohmann/json.hpp>

// LoHa (Hyeon-Woo et al. 2022): the Hadamard product of two low-rank matrices.
namespace burnish {
namespace {

constexpr const char* hadaW1A = ".hada_w1_a"; // [out, rank]
constexpr const char* hadaW1B = ".hada_w1_b"; // [rank, in * k * k]
constexpr const char* hadaW2A = ".hada_w2_a";
constexpr const char* hadaW2B = ".hada_w2_b";

PartShapes lohaShapes(const Group& group, const Shape& weight) {
    const Shape up{weight[0], group.rank};
    const Shape down{group.rank, fanInOf(weight)};
    return {{hadaW1A, up}, {hadaW1B, down}, {hadaW2A, up}, {hadaW2B, down}};
}

bool isCompleteLoha(const PartShapes& parts) {
    return canMultiply(parts, hadaW1A, hadaW1B) && shapeOf(parts, hadaW2A) == parts.at(hadaW1A) &&
           shapeOf(parts, hadaW2B) == parts.at(hadaW1B);
}

at::Tensor lohaDelta(const Adapter& adapter, const BaseWeight& /*base*/) {
    return adapter.scaledProduct(hadaW1A, hadaW1B) * adapter.parts.at(hadaW2A).mm(adapter.parts.at(hadaW2B));
}

} // namespace

Method methods::loha() {
    using enum AdapterPart::Init;
    static const MethodSpec spec{
        .key = "loha",
        .title = "LoHa",
        .recipeKeys = {"match", "rank", "alpha", "rank_dropout", "module_dropout"},
        .otherNames = {"networks.loha", "loha"},
        .parts = {{.suffix = hadaW1A, .init = Normal, .initScale = 0.1, .seedOffset = 2, .hasRowPerOutput = true},
                  {.suffix = hadaW1B, .init = Normal},
                  {.suffix = hadaW2A, .hasRowPerOutput = true, .takesRankDropout = true},
                  {.suffix = hadaW2B, .init = Normal, .seedOffset = 1}},
        .shapes = lohaShapes,
        .isComplete = isCompleteLoha,
        .rank = [](const PartShapes& parts) { return rowsOf(parts, hadaW1B); },
        .delta = lohaDelta,
        .loraRank = [](int64_t rank) { return std::min(rank * rank, std::max(rank, 2 * approximationRank)); },
        .peftConfig = [](const Group&) { return nlohmann::json{{"peft_type", "LOHA"}}; },
    };
    return &spec;
}

} // namespace burnish
