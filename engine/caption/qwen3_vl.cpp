#include "caption/vision_language_model.h"
#include "compute/host_to_device.h"
#include "compute/image_tensor.h"
#include "core/text.h"
#include "nn/networks/qwen3_vision.h"
#include "nn/tokenizers/qwen_tokenizer.h"

namespace burnish {
namespace {

// The smart_resize of Qwen's processors. Theirs allow 16 megapixels, which would be 16,384 tokens for a phone's photo.
Size smartResize(Size image, int64_t step) {
    constexpr double minPixels = 256 * 256;
    constexpr double maxPixels = 1024 * 1024;
    const auto scaled = [&](double scale, double (*round)(double)) {
        const auto side = [&](int64_t pixels) {
            const double steps = round(static_cast<double>(pixels) * scale / static_cast<double>(step));
            return step * std::max<int64_t>(1, static_cast<int64_t>(steps));
        };
        return Size{side(image.width), side(image.height)};
    };
    const Size nearest = scaled(1, std::nearbyint);
    const auto area = static_cast<double>(image.area());
    if (static_cast<double>(nearest.area()) > maxPixels)
        return scaled(std::sqrt(maxPixels / area), std::floor);
    return static_cast<double>(nearest.area()) < minPixels ? scaled(std::sqrt(minPixels / area), std::ceil) : nearest;
}

at::Tensor positionsAround(const LmPrompt& prompt, int64_t rows, int64_t columns) {
    const auto start = prompt.imagePlaces[0].item<int64_t>();
    MultimodalPositions positions(MultimodalPositions::Origin::Place, at::kCPU);
    positions.addText(start);
    positions.addImage(rows, columns);
    positions.addText(prompt.ids.size(0) - start - rows * columns);
    return positions.all();
}

class Qwen3Vl final : public VisionLanguageModel {
public:
    Qwen3Vl(const CaptionerFiles& files, WeightReader reader)
        : VisionLanguageModel(files, reader, {"<|image_pad|>", {"<|im_end|>", "<|endoftext|>"}, qwenPattern}),
          m_vision(Weights(reader) / "model.visual", files.config.section("vision_config")) {
        reader.requireFinite();
    }

    int64_t maxSide() const override { return 2048; }
    bool isProven() const override { return false; }

private:
    LmPrompt promptFor(const CaptionQuery& query, const CancelCheck& /*checkCancelled*/) const override {
        const int64_t step = m_vision.pixelsPerToken();
        const auto [width, height] = smartResize(query.image.size, step);
        const at::Tensor bytes = at::_upsample_bicubic2d_aa(toUint8(query.image), {height, width}, false);
        LmPrompt prompt = tokenizeChat(concat("<|im_start|>user\n<|vision_start|><|image_pad|><|vision_end|>",
                                              query.instruction, "<|im_end|>\n<|im_start|>assistant\n", query.opening),
                                       1, m_vision(toPixels(upload(bytes, device()))));
        prompt.positions = positionsAround(prompt, height / step, width / step);
        return prompt;
    }

    Qwen3Vision m_vision;
};

} // namespace

std::unique_ptr<Captioner> loadQwen3Vl(const CaptionerFiles& files) {
    return std::make_unique<Qwen3Vl>(files, files.reader());
}

} // namespace burnish
