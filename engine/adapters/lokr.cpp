#include "adapters/adapter.h"
#include "adapters/table.h"

#include <ATen/ATen.h>
#include <nlohmann/json.hpp>

// LoKr (Yeh et al. 2023): the Kronecker product of a small matrix w1 and a large one w2, which may be of low rank.
namespace burnish {
namespace {

constexpr const char* lokrW1 = ".lokr_w1";    // [a, b]
constexpr const char* lokrW2 = ".lokr_w2";    // [out / a, in / b] or [out / a, in / b, k, k]
constexpr const char* lokrW2A = ".lokr_w2_a"; // [out / a, rank], when w2 is factorised.
constexpr const char* lokrW2B = ".lokr_w2_b"; // [rank, in / b * k * k]

// One dimension of w1, as LyCORIS factorises it.
int64_t smallFactor(int64_t dimension, const AutoNumber& factor) {
    if (factor && dimension % *factor == 0)
        return std::min(*factor, dimension / *factor);
    int64_t best = 1;
    for (int64_t divisor = 2; divisor * divisor <= dimension && divisor <= factor.value_or(dimension); ++divisor)
        best = dimension % divisor == 0 ? divisor : best;
    return best;
}

PartShapes lokrShapes(const Group& group, const Shape& weight) {
    const Shape w1{smallFactor(weight[0], group.factor), smallFactor(weight[1], group.factor)};
    Shape w2 = weight;
    w2[0] /= w1[0];
    w2[1] /= w1[1];
    if (2 * group.rank >= std::max(w2[0], w2[1])) // Its low-rank factors would be no smaller.
        return {{lokrW1, w1}, {lokrW2, w2}};
    return {{lokrW1, w1}, {lokrW2A, {w2[0], group.rank}}, {lokrW2B, {group.rank, fanInOf(w2)}}};
}

bool isCompleteLokr(const PartShapes& parts) {
    return isMatrix(shapeOf(parts, lokrW1)) &&
           (parts.size() == 2 ? isMatrix(shapeOf(parts, lokrW2))
                              : parts.size() == 3 && canMultiply(parts, lokrW2A, lokrW2B));
}

// With a full w2, the lowest rank at which it is not factorised.
int64_t lokrRank(const PartShapes& parts) {
    const Shape w2 = shapeOf(parts, lokrW2);
    return w2.size() > 1 ? (std::max(w2[0], w2[1]) + 1) / 2 : rowsOf(parts, lokrW2B);
}

std::vector<int64_t> lokrFactors(const PartShapes& parts, const Shape& weight) {
    const Shape w1 = shapeOf(parts, lokrW1);
    if (w1.size() != 2 || !isMatrix(w1))
        return {};
    return {w1[0], w1[1], weight[0] / w1[0], weight[1] / w1[1]};
}

at::Tensor lokrDelta(const Adapter& adapter, const BaseWeight& /*base*/) {
    const NamedTensors& parts = adapter.parts;
    return at::kron(parts.at(lokrW1),
                    parts.contains(lokrW2) ? parts.at(lokrW2).flatten(1) : adapter.scaledProduct(lokrW2A, lokrW2B));
}

nlohmann::json lokrPeftConfig(const Group& group) {
    return {{"peft_type", "LOKR"}, {"decompose_factor", group.factor.value_or(-1)}};
}

} // namespace

Method methods::lokr() {
    using enum AdapterPart::Init;
    static const MethodSpec spec{
        .key = "lokr",
        .title = "LoKr",
        .recipeKeys = {"match", "rank", "alpha", "factor", "rank_dropout", "module_dropout"},
        .otherNames = {"networks.lokr", "lokr"},
        .parts = {{.suffix = lokrW1, .init = KaimingUniform, .seedOffset = 1},
                  {.suffix = lokrW2, .hasKernel = true, .takesRankDropout = true, .ignoresAlpha = true},
                  {.suffix = lokrW2A, .init = KaimingUniform, .takesRankDropout = true},
                  {.suffix = lokrW2B}},
        .shapes = lokrShapes,
        .isComplete = isCompleteLokr,
        .rank = lokrRank,
        .factors = lokrFactors,
        .delta = lokrDelta,
        .loraRank = [](int64_t rank) { return std::clamp(rank, approximationRank, 2 * approximationRank); },
        .peftConfig = lokrPeftConfig,
    };
    return &spec;
}

} // namespace burnish
