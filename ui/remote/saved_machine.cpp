#include "ui/remote/saved_machine.h"

#include "core/error.h"
#include "core/text.h"
#include "ui/qt_conversions.h"

namespace burnish {

std::optional<SavedMachine> SavedMachine::fromMap(const QVariantMap& map) {
    std::vector<std::string> words;
    for (const QString& word : map["ssh"].toStringList())
        words.push_back(word.toStdString());
    try {
        SavedMachine saved{{SshAddress::of(words), map["folder"].toString().toStdString(), map["sendsToken"].toBool()},
                           {},
                           map["shutdown"].toString()};
        for (const QVariant& gpu : map["gpus"].toList())
            saved.gpus.push_back({gpu.toMap()["name"].toString().toStdString(), gpu.toMap()["bytes"].toULongLong()});
        return saved;
    } catch (const Error&) {
        return std::nullopt;
    }
}

QVariantMap SavedMachine::toMap() const {
    QStringList words;
    for (const std::string& word : machine.address.words())
        words << toQt(word);
    QVariantList cards;
    for (const RemoteGpu& gpu : gpus)
        cards << QVariantMap{{"name", toQt(gpu.name)}, {"bytes", static_cast<qulonglong>(gpu.bytes)}};
    return {{"ssh", words},
            {"folder", toQt(machine.folder)},
            {"sendsToken", machine.sendsToken},
            {"shutdown", shutdownCommand},
            {"gpus", cards}};
}

std::optional<RemoteGpu> TrainingPlace::remoteGpu() const {
    std::optional<RemoteGpu> smallest;
    for (size_t index = 0; remote && index < remote->gpus.size(); ++index)
        if (const RemoteGpu& gpu = remote->gpus[index];
            (devices.empty() || std::ranges::count(split(devices, ','), concat("cuda:", index)) > 0) &&
            (!smallest || gpu.bytes < smallest->bytes))
            smallest = gpu;
    return smallest;
}

QString describeCard(const RemoteGpu& gpu) {
    return toQt(concat(gpu.name, ", ", formatBytes(gpu.bytes)));
}

} // namespace burnish
