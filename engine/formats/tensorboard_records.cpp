#include "formats/tensorboard_records.h"

#include <array>
#include <bit>
#include <protozero/pbf_writer.hpp>

namespace burnish {
namespace {

// The field numbers of TensorFlow's messages.
enum EventField : std::uint8_t { WallTime = 1, Step = 2, FileVersion = 3, Summary = 5 };
enum SummaryField : std::uint8_t { Values = 1 };
enum ValueField : std::uint8_t { Tag = 1, SimpleValue = 2, ImageValue = 4 };
enum ImageField : std::uint8_t { Height = 1, Width = 2, Channels = 3, Encoded = 4 };

constexpr std::array<uint32_t, 256> crcTable = [] {
    std::array<uint32_t, 256> table{};
    for (uint32_t byte = 0; byte < table.size(); ++byte) {
        uint32_t crc = byte;
        for (int bit = 0; bit < 8; ++bit)
            crc = (crc >> 1U) ^ ((crc & 1U) * 0x82F63B78U);
        table.at(byte) = crc;
    }
    return table;
}();

template <class Number>
std::string littleEndian(Number number) {
    static_assert(std::endian::native == std::endian::little);
    return {reinterpret_cast<const char*>(&number), sizeof number};
}

template <class Fill>
std::string record(double time, int64_t step, const Fill& fill) {
    std::string message;
    protozero::pbf_writer event(message);
    event.add_double(WallTime, time);
    event.add_int64(Step, step);
    fill(event);
    const std::string length = littleEndian<uint64_t>(message.size());
    return length + littleEndian(maskedCrc(length)) + message + littleEndian(maskedCrc(message));
}

} // namespace

uint32_t maskedCrc(std::string_view bytes) {
    uint32_t crc = UINT32_MAX;
    for (const char byte : bytes)
        crc = (crc >> 8U) ^ crcTable.at((crc ^ static_cast<uint8_t>(byte)) & 0xFFU);
    return std::rotr(~crc, 15) + 0xA282EAD8U;
}

std::string firstEventRecord(double time) {
    return record(time, 0, [](protozero::pbf_writer& event) { event.add_string(FileVersion, "brain.Event:2"); });
}

std::string scalarsRecord(double time, int64_t step, const Scalars& scalars) {
    return record(time, step, [&](protozero::pbf_writer& event) {
        protozero::pbf_writer summary(event, Summary);
        for (const auto& [tag, number] : scalars) {
            protozero::pbf_writer value(summary, Values);
            value.add_string(Tag, tag);
            value.add_float(SimpleValue, static_cast<float>(number));
        }
    });
}

std::string imageRecord(double time, int64_t step, const std::string& tag, Size size, std::string_view png) {
    return record(time, step, [&](protozero::pbf_writer& event) {
        protozero::pbf_writer summary(event, Summary);
        protozero::pbf_writer value(summary, Values);
        value.add_string(Tag, tag);
        protozero::pbf_writer image(value, ImageValue);
        image.add_int64(Height, size.height);
        image.add_int64(Width, size.width);
        image.add_int32(Channels, 3);
        image.add_bytes(Encoded, png.data(), png.size());
    });
}

} // namespace burnish
