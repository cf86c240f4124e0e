#include "nn/networks/lpips.h"

#include "compute/host_to_device.h"
#include "core/text.h"

namespace burnish {

Lpips::Lpips(const Weights& trunk, const Weights& heads) {
    int64_t channels = 3;
    size_t layerIndex = 0; // In torchvision's `features`, which also counts ReLUs and poolings.
    for (const auto& [width, depth] : {std::pair(64, 2), {128, 2}, {256, 3}, {512, 3}, {512, 3}}) {
        Stage stage{{}, {heads / concat("lin", m_stages.size(), ".model.1"), width, 1, pointwise, Bias::Absent}};
        for (int index = 0; index < depth; ++index, layerIndex += 2)
            stage.convolutions.emplace_back(trunk / "features" / layerIndex, std::exchange(channels, width), width);
        ++layerIndex;
        m_stages.push_back(std::move(stage));
    }
}

std::vector<at::Tensor> Lpips::featuresOf(const at::Tensor& pixels) const {
    const auto byColour = [&](std::initializer_list<float> values) {
        return upload(at::tensor(values).view({1, 3, 1, 1}), pixels.device());
    };
    at::Tensor hidden = (pixels - byColour({-0.030F, -0.088F, -0.188F})) / byColour({0.458F, 0.448F, 0.450F});
    std::vector<at::Tensor> features;
    for (const Stage& stage : m_stages) {
        if (!features.empty())
            hidden = at::max_pool2d(hidden, 2);
        for (const Conv& convolution : stage.convolutions)
            hidden = at::relu(convolution(hidden));
        // Unlike the root of a sum of squares, the norm has a finite gradient where every channel is zero.
        features.push_back(hidden / (at::linalg_vector_norm(hidden, 2, 1, true) + 1e-10));
    }
    return features;
}

at::Tensor Lpips::operator()(const at::Tensor& a, const at::Tensor& b) const {
    const std::vector<at::Tensor> ofA = featuresOf(a);
    const std::vector<at::Tensor> ofB = featuresOf(b);
    at::Tensor distances = at::zeros({a.size(0)}, a.options());
    for (size_t index = 0; index < m_stages.size(); ++index)
        distances = distances + m_stages[index].head((ofA[index] - ofB[index]).square()).mean({1, 2, 3});
    return distances;
}

} // namespace burnish
