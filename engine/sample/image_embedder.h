#pragma once

#include "core/image.h"
#include "nn/networks/dinov2.h"

namespace burnish {

// DINOv2's pooled output for an image, after the preprocessing that its folder describes. It runs on the CPU in fp32,
// so it takes no VRAM, and scores do not depend on the device.
class ImageEmbedder {
public:
    explicit ImageEmbedder(const fs::path& folder);

    at::Tensor operator()(const Image& image) const; // [width], of length 1

    // The size that an image may be decoded at without changing what the network sees by much.
    Size decodingSize(Size image) const;
    const std::string& fingerprint() const { return m_fingerprint; }

private:
    ImageEmbedder(const fs::path& folder, const ConfigFile& preprocessor, WeightReader reader);

    Size resizedSize(Size image) const;
    at::Tensor preprocess(const Image& image) const;

    int64_t m_shortSide;
    int64_t m_cropSide;
    Dinov2 m_network;
    std::string m_fingerprint;
};

} // namespace burnish
