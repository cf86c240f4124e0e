#include "data/images/raster.h"

#include <memory>
#include <webp/demux.h>

namespace burnish {
namespace {

std::string_view chunkOf(const WebPDemuxer* file, const char* name) {
    WebPChunkIterator found{};
    WebPDemuxGetChunk(file, name, 1, &found);
    const std::string_view bytes(reinterpret_cast<const char*>(found.chunk.bytes), found.chunk.size);
    WebPDemuxReleaseChunkIterator(&found);
    return bytes;
}

} // namespace

// The animation decoder also reads still images. Returns the first frame.
Raster decodeWebp(std::string_view bytes) {
    const WebPData data{reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()};
    Raster raster;
    if (int width = 0, height = 0; WebPGetInfo(data.bytes, data.size, &width, &height) != 0)
        raster.setSize(width, height);
    const std::unique_ptr<WebPAnimDecoder, decltype(&WebPAnimDecoderDelete)> decoder(
        raster.size.width > 0 ? WebPAnimDecoderNew(&data, nullptr) : nullptr, WebPAnimDecoderDelete);
    uint8_t* frame = nullptr;
    if (int time = 0; !decoder || WebPAnimDecoderGetNext(decoder.get(), &frame, &time) == 0)
        throw Undecodable("is cut short or damaged");

    raster.allocate(Raster::Channels::Rgba);
    std::copy_n(frame, 4 * raster.pixels.total(), raster.pixels.data);
    const WebPDemuxer* file = WebPAnimDecoderGetDemuxer(decoder.get());
    raster.profile = chunkOf(file, "ICCP");
    raster.readExif(chunkOf(file, "EXIF"));
    return raster;
}

} // namespace burnish
