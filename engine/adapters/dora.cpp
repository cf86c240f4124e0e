#include "adapters/dora.h"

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

// [out, in * k * k] -> the magnitudes' shape
at::Tensor weightNorms(const at::Tensor& matrix, const at::Tensor& magnitudes) {
    if (magnitudes.dim() == 1)
        return at::linalg_vector_norm(matrix, 2, 1);
    return at::linalg_vector_norm(matrix.unflatten(1, {magnitudes.numel(), -1}), 2, Shape{0, 2}).unsqueeze(0);
}

at::Tensor doraDelta(const Adapter& dora, const BaseWeight& base) {
    const at::Tensor change = dora.scaledProduct(upSuffix, downSuffix);
    const at::Tensor weight = asMatrix(base());
    return withMagnitudes(weight + change, dora.parts.at(magnitudeSuffix)) - weight;
}

} // namespace

// Input-axis norms keep their gradient, as in LyCORIS. Output-axis norms are detached, as in PEFT and the paper's
// section 4.3.
at::Tensor withMagnitudes(const at::Tensor& matrix, const at::Tensor& magnitudes) {
    const bool isAlongOutputs = magnitudes.dim() == 1;
    const at::Tensor norms = weightNorms(isAlongOutputs ? matrix.detach() : matrix, magnitudes);
    const at::Tensor factors = (magnitudes / norms.clamp_min(1e-20)).unsqueeze(-1);
    return isAlongOutputs ? matrix * factors : (matrix.unflatten(1, {norms.numel(), -1}) * factors).flatten(1);
}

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
                   .otherSuffixes = {".lora_magnitude_vector.weight"}}},
        .shapes = doraShapes,
        .isComplete = isCompleteDora,
        .rank = lora()->rank,
        .delta = doraDelta,
        .initFromWeight =
            [](Adapter& adapter, const at::Tensor& weight) {
                at::Tensor& magnitudes = adapter.parts.at(magnitudeSuffix);
                magnitudes = weightNorms(weight, magnitudes).detach();
            },
        .loraRank = [](int64_t rank) { return rank + approximationRank; },
        .peftConfig = [](const Group&) { return nlohmann::json{{"peft_type", "LORA"}, {"use_dora", true}}; },
    };
    return &spec;
}

} // namespace burnish
