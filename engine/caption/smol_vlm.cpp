#include "caption/vision_language_model.h"
#include "compute/host_to_device.h"
#include "compute/image_tensor.h"
#include "core/text.h"
#include "nn/networks/siglip.h"

#include <ATen/ceil_div.h>

// SmolVLM (Marafioti et al. 2025), which transformers calls Idefics3. It sees an image as a grid of tiles, and then
// whole.
namespace burnish {
namespace {

constexpr int64_t maxTilesAcross = 6; // Its vocabulary names no more rows or columns.

at::Tensor resizeLanczos(const at::Tensor& bytes, Size size) {
#if __has_include(<ATen/ops/_upsample_lanczos2d_aa.h>)
    return at::_upsample_lanczos2d_aa(bytes, {size.height, size.width}, false);
#else // LibTorch 2.11 has none, and there transformers takes this too.
    return at::_upsample_bicubic2d_aa(bytes, {size.height, size.width}, false);
#endif
}

// To that longer side, with the other rounded down.
Size withLongerSide(Size size, int64_t longer) {
    const double aspect = static_cast<double>(size.width) / static_cast<double>(size.height);
    const auto whole = [](double side) { return std::max<int64_t>(1, static_cast<int64_t>(side)); };
    return size.width >= size.height ? Size{longer, whole(static_cast<double>(longer) / aspect)}
                                     : Size{whole(static_cast<double>(longer) * aspect), longer};
}

Size roundedUp(Size size, int64_t step) {
    return {at::round_up(size.width, step), at::round_up(size.height, step)};
}

class SmolVlm final : public VisionLanguageModel {
public:
    SmolVlm(const CaptionerFiles& files, const ConfigFile& preprocessor, WeightReader reader)
        : VisionLanguageModel(files, reader, {"<image>", {"<end_of_utterance>"}, byteLevelPattern}),
          m_vision(Weights(reader) / "model.vision_model", files.config.section("vision_config")),
          m_mergeSide(files.config.divisor("scale_factor", 2, m_vision.config().gridSide)),
          m_connector(Weights(reader) / "model.connector.modality_projection.proj",
                      m_mergeSide * m_mergeSide * m_vision.config().width, textWidth(), Bias::Absent),
          m_tileSide(files.config.section("vision_config").count("image_size", 224)),
          m_longerSide(preprocessor.section("size").count("longest_edge", 4 * m_tileSide)),
          m_splitsImages(preprocessor.flag("do_image_splitting", true)) {
        preprocessor.requireDefaults(R"({"resample": 1, "image_mean": 0.5, "image_std": 0.5, "do_resize": true})");
        if (m_longerSide > maxTilesAcross * m_tileSide)
            throw preprocessor.unsupported("size", concat("a `longest_edge` of up to ", maxTilesAcross * m_tileSide));
        reader.requireFinite();
    }

    int64_t maxSide() const override { return m_longerSide; }
    bool isProven() const override { return true; }

private:
    struct Tiles {
        Tensors bytes; // Row by row, and then the whole image.
        int64_t columns = 0;
    };

    // As transformers' Idefics3ImageProcessor, which resizes three times.
    Tiles split(const Image& image) const {
        const Size fitted = roundedUp(withLongerSide(image.size, m_longerSide), 2);
        at::Tensor whole = resizeLanczos(toUint8(image), fitted);
        Tiles tiles;
        if (m_splitsImages) {
            const Size grid = roundedUp(withLongerSide(fitted, at::round_up(m_longerSide, m_tileSide)), m_tileSide);
            whole = resizeLanczos(whole, grid);
            tiles.columns = grid.width / m_tileSide;
            if (m_longerSide > m_tileSide)
                for (const at::Tensor& row : whole.split(m_tileSide, 2))
                    std::ranges::move(row.split(m_tileSide, 3), std::back_inserter(tiles.bytes));
        }
        tiles.bytes.push_back(resizeLanczos(whole, {m_tileSide, m_tileSide}));
        return tiles;
    }

    static std::string placeholdersOf(const Tiles& tiles) {
        std::string text;
        for (int64_t tile = 0; tile + 1 < std::ssize(tiles.bytes); ++tile)
            text += concat("<fake_token_around_image><row_", 1 + tile / tiles.columns, "_col_",
                           1 + tile % tiles.columns, "><image>", (tile + 1) % tiles.columns == 0 ? "\n" : "");
        return concat(text, text.empty() ? "" : "\n",
                      "<fake_token_around_image><global-img><image><fake_token_around_image>");
    }

    // A CPU takes a tile at a time, whose activations then stay in its cache.
    LmPrompt promptFor(const CaptionQuery& query, const CancelCheck& checkCancelled) const override {
        const Tiles tiles = split(query.image);
        const int64_t count = std::ssize(tiles.bytes);
        Tensors tokens;
        for (const at::Tensor& batch : upload(at::cat(tiles.bytes), device()).split(device().is_cpu() ? 1 : count)) {
            checkCancelled();
            tokens.push_back(
                m_connector(mergePatches(m_vision(toPixels(batch)), m_vision.config().gridSide, m_mergeSide)));
        }
        return tokenizeChat(concat("<|im_start|>User:", placeholdersOf(tiles), query.instruction,
                                   "<end_of_utterance>\nAssistant:", query.opening.empty() ? "" : " ", query.opening),
                            count, {at::cat(tokens).flatten(0, 1).unsqueeze(0)});
    }

    Siglip m_vision;
    int64_t m_mergeSide;
    Linear m_connector;
    int64_t m_tileSide;
    int64_t m_longerSide;
    bool m_splitsImages;
};

} // namespace

std::unique_ptr<Captioner> loadSmolVlm(const CaptionerFiles& files) {
    return std::make_unique<SmolVlm>(files, ConfigFile(files.folder / "preprocessor_config.json"), files.reader());
}

} // namespace burnish
