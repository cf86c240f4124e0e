#include "adapters/adapter.h"

#include <ATen/ATen.h>
#include <nlohmann/json.hpp>

// DoRA (Liu et al. 2024): a LoRA whose sum with the weight is scaled to a trained norm for each input or output.
namespace burnish {
namespace {

Shape magnitudeShape(DoraAxis axis, int64_t outputs, int64_t inputs) {
    return axis == DoraAxis::Inputs ? Shape{1, inputs} : Shape{outputs};
}

PartShapes doraShapes(const Group& group, const Shape& weight) {
    PartShapes parts = methods::lora()->shapes(group, weight);
    parts[magnitudeSuffix] = magnitudeShape(group.doraAxis, weight[0], weight[1]);
    return parts;
}

bool isCompleteDora(const PartShapes& parts) {
    const std::optional<DoraAxis> axis = axisOf(parts);
    return axis && methods::lora()->isComplete(parts) &&
           parts.at(magnitudeSuffix) == magnitudeShape(*axis, parts.at(upSuffix)[0], parts.at(downSuffix)[1]);
}

// [out, in * k * k] -> the magnitude's shape
at::Tensor weightNorms(const Adapter& dora, const at::Tensor& matrix) {
    if (dora.axis() == DoraAxis::Outputs)
        return at::linalg_vector_norm(matrix, 2, 1);
    const int64_t inputs = dora.parts.at(magnitudeSuffix).numel();
    return at::linalg_vector_norm(matrix.unflatten(1, {inputs, -1}), 2, Shape{0, 2}).unsqueeze(0);
}

// Input-axis norms keep their gradient, as in LyCORIS. Output-axis norms are detached, as in PEFT and the paper's
// section 4.3.
at::Tensor doraDelta(const Adapter& dora, const BaseWeight& base) {
    const at::Tensor change = dora.scaledProduct(upSuffix, downSuffix);
    const at::Tensor weight = asMatrix(base());
    const at::Tensor sum = weight + change;
    const bool isAlongOutputs = dora.axis() == DoraAxis::Outputs;
    const at::Tensor norms = weightNorms(dora, isAlongOutputs ? sum.detach() : sum);
    const at::Tensor factors = (dora.parts.at(magnitudeSuffix) / norms.clamp_min(1e-20)).unsqueeze(-1);
    return (isAlongOutputs ? sum * factors : (sum.unflatten(1, {norms.numel(), -1}) * factors).flatten(1)) - weight;
}

} // namespace

Method methods::dora() {
    static const MethodSpec spec{
        .key = "dora",
        .title = "DoRA",
        .recipeKeys = {"match", "rank", "alpha", "dora_axis", "rank_dropout", "module_dropout", "lora_plus"},
        .parts = {*lora()->findPart(downSuffix),
                  *lora()->findPart(upSuffix),
                  {.suffix = magnitudeSuffix,
                   .init = AdapterPart::Init::FromWeight,
                   .kohyaSuffix = doraScaleSuffix,
                   .otherSuffixes = {".lora_magnitude_vector.weight", ".lora_magnitude_vector.default.weight"}}},
        .shapes = doraShapes,
        .isComplete = isCompleteDora,
        .rank = lora()->rank,
        .delta = doraDelta,
        .initFromWeight =
            [](Adapter& adapter, const at::Tensor& weight) {
                adapter.parts.at(magnitudeSuffix) = weightNorms(adapter, weight).detach();
            },
        .loraRank = [](int64_t rank) { return rank + approximationRank; },
        .peftConfig = [](const Group&) { return nlohmann::json{{"peft_type", "LORA"}, {"use_dora", true}}; },
    };
    return &spec;
}

} // namespace burnish
