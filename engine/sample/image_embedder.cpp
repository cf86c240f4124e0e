#include "sample/image_embedder.h"

#include "compute/image_tensor.h"
#include "core/text.h"

#include <ATen/core/grad_mode.h>
#include <nlohmann/json.hpp>

namespace burnish {
namespace {

constexpr int64_t maxAspect = 16; // Only the middle is seen, so a longer strip is cut before it is enlarged.

int64_t sideIn(const ConfigFile& preprocessor, const char* key, const char* side) {
    const nlohmann::json sides = preprocessor.values().value(key, nlohmann::json());
    if (!sides.contains(side) || !sides[side].is_number_integer() || sides[side] < 28 || sides[side] > 1024)
        throw preprocessor.unsupported(key, concat("a `", side, "` of 28 to 1024"));
    return sides[side];
}

// Of [..., height, width]. A side that is already short enough is kept.
at::Tensor centreCrop(const at::Tensor& image, int64_t side) {
    const int64_t height = std::min(side, image.size(-2));
    const int64_t width = std::min(side, image.size(-1));
    return image.narrow(-2, (image.size(-2) - height) / 2, height).narrow(-1, (image.size(-1) - width) / 2, width);
}

} // namespace

ImageEmbedder::ImageEmbedder(const fs::path& folder)
    : ImageEmbedder(folder, ConfigFile(folder / "preprocessor_config.json"),
                    WeightReader("dinov2", WeightFiles(folder), at::kCPU)) {}

ImageEmbedder::ImageEmbedder(const fs::path& folder, const ConfigFile& preprocessor, WeightReader reader)
    : m_shortSide(sideIn(preprocessor, "size", "shortest_edge")),
      m_cropSide(sideIn(preprocessor, "crop_size", "height")),
      m_network(Weights(reader), ConfigFile(folder / "config.json")),
      m_fingerprint(concat(reader.fingerprint(), " ", m_shortSide, " ", m_cropSide)) {
    preprocessor.requireDefaults(R"({"do_resize": true, "resample": 3, "do_center_crop": true, "do_normalize": true,
                                     "image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]})");
}

Size ImageEmbedder::resizedSize(Size image) const {
    const int64_t shorter = std::min(image.width, image.height);
    return {m_shortSide * image.width / shorter, m_shortSide * image.height / shorter};
}

Size ImageEmbedder::decodingSize(Size image) const {
    constexpr int64_t oversampling = 4;
    const Size resized = resizedSize(image);
    return std::min(image, Size{oversampling * resized.width, oversampling * resized.height});
}

// As transformers' BitImageProcessor: an antialiased bicubic resize in 8 bits, a centre crop, and ImageNet's
// statistics.
at::Tensor ImageEmbedder::preprocess(const Image& image) const {
    const auto [width, height] = image.size;
    const at::Tensor kept = centreCrop(toUint8(image), maxAspect * std::min(width, height));
    const Size size = resizedSize({kept.size(3), kept.size(2)});
    const at::Tensor resized = at::_upsample_bicubic2d_aa(kept, {size.height, size.width}, false);
    const at::Tensor mean = at::tensor({0.485F, 0.456F, 0.406F}).view({3, 1, 1});
    const at::Tensor deviation = at::tensor({0.229F, 0.224F, 0.225F}).view({3, 1, 1});
    return (centreCrop(resized, m_cropSide).to(at::kFloat) / 255 - mean) / deviation;
}

at::Tensor ImageEmbedder::operator()(const Image& image) const {
    const at::NoGradGuard noGradients;
    const at::Tensor pooled = m_network(preprocess(image))[0][0];
    return pooled / pooled.norm().clamp_min(1e-12);
}

} // namespace burnish
