#include "caption/captioner_files.h"
#include "compute/host_to_device.h"
#include "compute/image_tensor.h"
#include "compute/precision.h"
#include "core/text.h"
#include "data/booru_tags.h"
#include "data/crop.h"
#include "nn/networks/timm_vit.h"

// SmilingWolf's WD taggers, which give each booru tag a probability.
namespace burnish {
namespace {

// As in sd-scripts: padded with white to a square, resized, and in BGR.
at::Tensor taggerInput(const Image& image, int64_t side) {
    const auto [width, height] = image.size;
    const int64_t longer = std::max(width, height);
    Image square{{longer, longer}, std::vector<uint8_t>(3 * longer * longer, 255)};
    for (int64_t row = 0; row < height; ++row)
        std::copy_n(&image.rgb[3 * row * width], 3 * width,
                    &square.rgb[3 * ((row + (longer - height) / 2) * longer + (longer - width) / 2)]);
    return toUint8(cropToFit(square, {side, side})).flip(1);
}

class WdTagger final : public Captioner {
public:
    WdTagger(const CaptionerFiles& files, WeightReader reader)
        : m_device(files.device), m_precision(files.precision),
          m_tags(readBooruTags(files.folder / "selected_tags.csv")), m_network(Weights(reader), files.config) {
        if (std::ssize(m_tags) != m_network.classes())
            throw badInput(concat(files.folder / "selected_tags.csv", " lists ", counted(std::ssize(m_tags), "tag"),
                                  ", but the tagger knows ", m_network.classes(), "."),
                           "Take both files from the same model.");
        reader.requireFinite();
    }

    int64_t maxSide() const override { return 2 * m_network.imageSide(); }
    size_t maxBatchSize() const override { return m_device.is_cpu() ? 1 : 32; }
    bool writesTags() const override { return true; }
    bool isProven() const override { return false; }

    void caption(std::span<const CaptionQuery> queries, const CaptionOptions& options,
                 const OnCaption& onCaption) override {
        const NoGradGuard noGradients;
        const Autocast autocast(m_device, m_precision);
        Tensors bytes;
        for (const CaptionQuery& query : queries)
            bytes.push_back(taggerInput(query.image, m_network.imageSide()));
        const at::Tensor logits = m_network(toPixels(upload(at::cat(bytes), m_device)));
        for (size_t query = 0; const at::Tensor& probabilities : logits.to(at::kFloat).sigmoid().cpu().unbind())
            onCaption(query++, tagsAbove(probabilities, options.threshold));
    }

private:
    // The likeliest first. Ratings are left out, and so are characters, whose names would compete with the trigger.
    std::string tagsAbove(const at::Tensor& probabilities, double threshold) const {
        const at::Tensor order = probabilities.argsort(/*stable=*/true, 0, /*descending=*/true);
        std::vector<std::string> names;
        for (const int64_t index :
             std::span(order.const_data_ptr<int64_t>(), probabilities.ge(threshold).sum().item<int64_t>()))
            if (m_tags[index].isGeneral)
                names.push_back(m_tags[index].name);
        return join(names, ", ");
    }

    at::Device m_device;
    Precision m_precision;
    std::vector<BooruTag> m_tags;
    TimmVit m_network;
};

} // namespace

std::unique_ptr<Captioner> loadWdTagger(const CaptionerFiles& files) {
    return std::make_unique<WdTagger>(files, files.reader());
}

} // namespace burnish
