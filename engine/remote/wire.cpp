#include "remote/wire.h"

#include <QByteArray>
#include <QtEndian>

namespace burnish {

std::string frameOf(const nlohmann::json& message) {
    const std::vector<uint8_t> cbor = nlohmann::json::to_cbor(message);
    const QByteArray packed = qCompress(cbor.data(), std::ssize(cbor), 1);
    std::string frame(sizeof(quint32), '\0');
    qToBigEndian(static_cast<quint32>(packed.size()), frame.data());
    return frame + packed.toStdString();
}

std::optional<nlohmann::json> takeFrame(std::string_view& bytes) {
    if (bytes.size() < sizeof(quint32))
        return std::nullopt;
    const auto length = qFromBigEndian<quint32>(&bytes.front());
    const std::string_view packed = bytes.substr(sizeof(quint32), length);
    if (packed.size() < length)
        return std::nullopt;
    bytes.remove_prefix(sizeof(quint32) + packed.size());
    return std::make_optional(
        nlohmann::json::from_cbor(qUncompress(QByteArray::fromStdString(std::string(packed))).toStdString()));
}

nlohmann::json readFrameFile(const fs::path& file) {
    const std::string stored = readFile(file, UINT32_MAX);
    std::string_view bytes = stored;
    return takeFrame(bytes).value();
}

} // namespace burnish

namespace nlohmann {

void adl_serializer<burnish::Error>::to_json(json& message, const burnish::Error& error) {
    message =
        std::tuple(error.kind(), error.problem(), error.remedy(), error.wanted(), error.keys(), error.systemCode());
}

burnish::Error adl_serializer<burnish::Error>::from_json(const json& message) {
    return burnish::Error(message.at(0), message.at(1), message.at(2), message.at(3))
        .about(message.at(4))
        .withSystemCode(message.at(5));
}

} // namespace nlohmann
