#include "data/images/raster.h"

#include <array>
#include <cstdio>
#include <jerror.h>
#include <jpeglib.h>
#include <memory>

namespace burnish {
namespace {

constexpr int exifMarker = JPEG_APP0 + 1;
constexpr int profileMarker = JPEG_APP0 + 2;

[[noreturn]] void throwJpegError(j_common_ptr decoder) {
    if (decoder->err->msg_code == JWRN_JPEG_EOF)
        throw Undecodable(truncatedMessage);
    std::array<char, JMSG_LENGTH_MAX> message{};
    decoder->err->format_message(decoder, message.data());
    throw damaged(message.data());
}

// After these warnings libjpeg makes up the pixels that it could not read. The others are about harmless quirks.
void throwOnDataLoss(j_common_ptr decoder, int) {
    for (const int code : {JWRN_JPEG_EOF, JWRN_HIT_MARKER, JWRN_HUFF_BAD_CODE, JWRN_MUST_RESYNC})
        if (decoder->err->msg_code == code)
            throwJpegError(decoder);
}

void readMarkers(jpeg_decompress_struct& decoder, Raster& raster) {
    for (jpeg_saved_marker_ptr marker = decoder.marker_list; marker != nullptr; marker = marker->next) {
        const std::string_view data(reinterpret_cast<const char*>(marker->data), marker->data_length);
        if (marker->marker == exifMarker && data.starts_with("Exif")) {
            raster.readExif(data);
            break;
        }
    }
    JOCTET* profile = nullptr;
    unsigned size = 0;
    if (jpeg_read_icc_profile(&decoder, &profile, &size) != 0)
        raster.profile.assign(reinterpret_cast<const char*>(profile), size);
    std::free(profile);
}

} // namespace

Raster decodeJpeg(std::string_view bytes, const std::function<double(Size orientedSize)>& minScale) {
    jpeg_error_mgr errors{};
    jpeg_decompress_struct decoder{.err = jpeg_std_error(&errors)};
    errors.error_exit = throwJpegError;
    errors.emit_message = throwOnDataLoss;
    jpeg_create_decompress(&decoder);
    const std::unique_ptr<jpeg_decompress_struct, decltype(&jpeg_destroy_decompress)> owner(&decoder,
                                                                                            jpeg_destroy_decompress);
    jpeg_mem_src(&decoder, reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
    jpeg_save_markers(&decoder, exifMarker, UINT16_MAX);
    jpeg_save_markers(&decoder, profileMarker, UINT16_MAX);
    jpeg_read_header(&decoder, TRUE);

    Raster raster;
    raster.setSize(decoder.image_width, decoder.image_height);
    readMarkers(decoder, raster);
    const bool isCmyk = decoder.num_components == 4;
    raster.channels = isCmyk ? Raster::Channels::Cmyk : Raster::Channels::Rgb;
    decoder.out_color_space = isCmyk ? JCS_CMYK : JCS_RGB;
    const double minimum = minScale(raster.uprightSize());
    while (decoder.scale_denom < 8 && 0.5 / decoder.scale_denom >= minimum)
        decoder.scale_denom *= 2;

    jpeg_start_decompress(&decoder);
    raster.pixels.create(static_cast<int>(decoder.output_height), static_cast<int>(decoder.output_width),
                         isCmyk ? CV_8UC4 : CV_8UC3);
    while (decoder.output_scanline < decoder.output_height) {
        JSAMPROW row = raster.pixels.ptr(static_cast<int>(decoder.output_scanline));
        jpeg_read_scanlines(&decoder, &row, 1);
    }
    if (isCmyk && decoder.saw_Adobe_marker != 0) // Adobe's programs store 255 for no ink.
        raster.pixels = ~raster.pixels;
    return raster;
}

} // namespace burnish
