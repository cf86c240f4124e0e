#include "core/error.h"
#include "core/text.h"
#include "data/image_file.h"
#include "data/images/raster.h"

#include <cstring>
#include <png.h>
#include <span>
#include <zlib.h>

namespace burnish {
namespace {

class PngReader {
public:
    explicit PngReader(std::string_view bytes) : m_rest(bytes) {
        png_set_read_fn(m_png, &m_rest, [](png_structp png, png_bytep into, size_t count) {
            auto& rest = *static_cast<std::string_view*>(png_get_io_ptr(png));
            if (count > rest.size())
                throw Undecodable(truncatedMessage);
            std::memcpy(into, rest.data(), count);
            rest.remove_prefix(count);
        });
        png_set_user_limits(m_png, PNG_UINT_31_MAX, PNG_UINT_31_MAX); // Raster::setSize limits the area.
    }

    ~PngReader() { png_destroy_read_struct(&m_png, &m_info, nullptr); }
    PngReader(const PngReader&) = delete;
    PngReader& operator=(const PngReader&) = delete;

    Raster read() {
        png_read_info(m_png, m_info);
        Raster raster;
        raster.setSize(png_get_image_width(m_png, m_info), png_get_image_height(m_png, m_info));
        png_set_expand(m_png);
        png_set_scale_16(m_png);
        png_set_gray_to_rgb(m_png);
        const int passes = png_set_interlace_handling(m_png);
        png_read_update_info(m_png, m_info);
        raster.allocate(png_get_channels(m_png, m_info) == 4 ? Raster::Channels::Rgba : Raster::Channels::Rgb);
        for (int pass = 0; pass < passes; ++pass)
            for (int row = 0; row < raster.pixels.rows; ++row)
                png_read_row(m_png, raster.pixels.ptr(row), nullptr);
        png_read_end(m_png, m_info);
        readChunks(raster);
        return raster;
    }

private:
    void readChunks(Raster& raster) const {
        png_bytep data = nullptr;
        png_uint_32 size = 0;
        png_charp name = nullptr;
        int compression = 0;
        if (png_get_iCCP(m_png, m_info, &name, &compression, &data, &size) != 0)
            raster.profile.assign(reinterpret_cast<const char*>(data), size);
        if (png_get_eXIf_1(m_png, m_info, &size, &data) != 0)
            raster.readExif({reinterpret_cast<const char*>(data), size});
        png_textp texts = nullptr;
        const int count = png_get_text(m_png, m_info, &texts, nullptr);
        for (const png_text& text : std::span(texts, count))
            raster.text[text.key] = text.text;
    }

    std::string_view m_rest;
    png_structp m_png = png_create_read_struct(
        PNG_LIBPNG_VER_STRING, nullptr, [](png_structp, png_const_charp message) { throw damaged(message); },
        [](png_structp, png_const_charp) {});
    png_infop m_info = png_create_info_struct(m_png);
};

class PngWriter {
public:
    PngWriter() = default;
    ~PngWriter() { png_destroy_write_struct(&m_png, &m_info); }
    PngWriter(const PngWriter&) = delete;
    PngWriter& operator=(const PngWriter&) = delete;

    std::string write(const Image& image, PngText text) {
        const std::vector<uint8_t>& pixels = image.rgba.empty() ? image.rgb : image.rgba;
        const int64_t channels = image.rgba.empty() ? 3 : 4;
        std::string bytes;
        const auto append = [](png_structp png, png_bytep data, size_t count) {
            static_cast<std::string*>(png_get_io_ptr(png))->append(reinterpret_cast<const char*>(data), count);
        };
        png_set_write_fn(m_png, &bytes, append, [](png_structp) {});
        png_set_IHDR(m_png, m_info, static_cast<uint32_t>(image.size.width), static_cast<uint32_t>(image.size.height),
                     8, channels == 3 ? PNG_COLOR_TYPE_RGB : PNG_COLOR_TYPE_RGBA, PNG_INTERLACE_NONE,
                     PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
        png_set_filter(m_png, PNG_FILTER_TYPE_DEFAULT, PNG_FILTER_SUB); // These two are for speed.
        png_set_compression_strategy(m_png, Z_RLE);
        for (auto& [name, value] : text) {
            std::string key = name;
            const png_text chunk{.compression = PNG_ITXT_COMPRESSION_NONE, .key = key.data(), .text = value.data()};
            png_set_text(m_png, m_info, &chunk, 1);
        }
        png_write_info(m_png, m_info);
        for (int64_t row = 0; row < image.size.height; ++row)
            png_write_row(m_png, &pixels[channels * row * image.size.width]);
        png_write_end(m_png, nullptr);
        return bytes;
    }

private:
    png_structp m_png = png_create_write_struct(
        PNG_LIBPNG_VER_STRING, nullptr,
        [](png_structp, png_const_charp message) {
            throw failure(concat("Cannot encode a PNG: ", message, "."), "Free some memory.");
        },
        [](png_structp, png_const_charp) {});
    png_infop m_info = png_create_info_struct(m_png);
};

} // namespace

std::string encodePng(const Image& image, const PngText& text) {
    return PngWriter().write(image, text);
}

Raster decodePng(std::string_view bytes) {
    return PngReader(bytes).read();
}

} // namespace burnish
