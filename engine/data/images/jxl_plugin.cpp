#include "data/images/jxl_plugin.h"

#include <jxl/decode_cxx.h>
#include <jxl/encode.h>
#include <jxl/version.h>

// Before 0.9, the functions about colour took a pixel format, and ignored it.
#if JPEGXL_NUMERIC_VERSION < JPEGXL_COMPUTE_NUMERIC_VERSION(0, 9, 0)
#define COLOURS_OF(decoder) (decoder), nullptr
#else
#define COLOURS_OF(decoder) (decoder)
#endif

namespace burnish {
namespace {

bool isHdr(const JxlDecoder* decoder) {
    JxlColorEncoding colours;
    return JxlDecoderGetColorAsEncodedProfile(COLOURS_OF(decoder), JXL_COLOR_PROFILE_TARGET_ORIGINAL, &colours) ==
               JXL_DEC_SUCCESS &&
           (colours.transfer_function == JXL_TRANSFER_FUNCTION_PQ ||
            colours.transfer_function == JXL_TRANSFER_FUNCTION_HLG);
}

bool isCmyk(const JxlDecoder* decoder, const JxlBasicInfo& info) {
    JxlExtraChannelInfo channel{};
    for (size_t index = 0; index < info.num_extra_channels; ++index)
        if (JxlDecoderGetExtraChannelInfo(decoder, index, &channel) == JXL_DEC_SUCCESS &&
            channel.type == JXL_CHANNEL_BLACK)
            return true;
    return false;
}

// A lossy file is stored in XYB, which libjxl may otherwise turn into linear light, too coarse for 8 bits.
std::string chooseProfile(JxlDecoder* decoder, const JxlBasicInfo& info) {
    JxlColorEncoding srgb;
    JxlColorEncodingSetToSRGB(&srgb, info.num_color_channels == 1 ? JXL_TRUE : JXL_FALSE);
    if (info.uses_original_profile == JXL_FALSE &&
        JxlDecoderSetPreferredColorProfile(decoder, &srgb) == JXL_DEC_SUCCESS)
        return "";
    size_t size = 0;
    JxlDecoderGetICCProfileSize(COLOURS_OF(decoder), JXL_COLOR_PROFILE_TARGET_DATA, &size);
    std::string profile(size, '\0');
    JxlDecoderGetColorAsICCProfile(COLOURS_OF(decoder), JXL_COLOR_PROFILE_TARGET_DATA,
                                   reinterpret_cast<uint8_t*>(profile.data()), size);
    return profile;
}

} // namespace

JxlResult burnishDecodeJxl(std::string_view bytes, const AllocatePixels& allocate, std::string& profile) {
    const JxlDecoderPtr owner = JxlDecoderMake(nullptr);
    JxlDecoder* decoder = owner.get();
    JxlDecoderSubscribeEvents(decoder, JXL_DEC_BASIC_INFO | JXL_DEC_COLOR_ENCODING | JXL_DEC_FULL_IMAGE);
    JxlDecoderSetUnpremultiplyAlpha(decoder, JXL_TRUE);
    JxlDecoderSetInput(decoder, reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
    JxlBasicInfo info{.orientation = JXL_ORIENT_IDENTITY};
    JxlPixelFormat format{.data_type = JXL_TYPE_UINT8};
    uint8_t* pixels = nullptr;
    for (;;) {
        switch (JxlDecoderProcessInput(decoder)) {
        case JXL_DEC_BASIC_INFO:
            JxlDecoderGetBasicInfo(decoder, &info);
            if (isCmyk(decoder, info))
                return JxlResult::Cmyk;
            format.num_channels = info.alpha_bits > 0 ? 4 : 3;
            pixels = allocate({info.xsize, info.ysize}, info.alpha_bits > 0);
            break;
        case JXL_DEC_COLOR_ENCODING:
            if (isHdr(decoder))
                return JxlResult::Hdr;
            profile = chooseProfile(decoder, info);
            break;
        case JXL_DEC_NEED_IMAGE_OUT_BUFFER:
            if (JxlDecoderSetImageOutBuffer(decoder, &format, pixels,
                                            size_t{format.num_channels} * info.xsize * info.ysize) != JXL_DEC_SUCCESS)
                return JxlResult::Damaged;
            break;
        case JXL_DEC_FULL_IMAGE:
            return JxlResult::Decoded;
        case JXL_DEC_NEED_MORE_INPUT:
            return JxlResult::Truncated;
        default:
            return JxlResult::Damaged;
        }
    }
}

} // namespace burnish
