#include "ui/playground/xy_grid.h"

#include "core/text.h"
#include "ui/playground/distinct_parts.h"
#include "ui/qt_conversions.h"

#include <QLocale>
#include <cmath>

namespace burnish {

SampleRequest XyGrid::requestFor(int checkpoint, int variation) const {
    SampleRequest request = settings;
    request.checkpoint = checkpoints.at(checkpoint).folder;
    request.prompt = prompts.at(static_cast<int>(variation / strengths.size() / seeds.size())).toStdString();
    if (const auto suggested = suggestions.find(toQt(request.prompt)); suggested != suggestions.end()) {
        const SamplePrompt& own = suggested->second.prompt;
        request.negative = request.negative ? request.negative : own.negative;
        request.width = request.width ? request.width : own.width;
        request.height = request.height ? request.height : own.height;
        request.references = own.references.empty() ? request.references : own.references;
    }
    request.seed = seeds.at(variation / strengths.size() % seeds.size());
    request.strength = strengths.at(variation % strengths.size());
    return request;
}

QStringList XyGrid::checkpointLabels() const {
    QStringList labels;
    std::ranges::transform(checkpoints, std::back_inserter(labels), &Checkpoint::runName);
    const bool areOfOneRun = labels.count(labels.value(0)) == labels.size();
    labels = distinctParts(labels);
    for (int index = 0; index < labels.size(); ++index)
        labels[index] =
            (areOfOneRun ? QString() : labels[index] + '\n') + QObject::tr("Step %L1").arg(checkpoints[index].step);
    return labels;
}

QStringList XyGrid::variationLabels(bool forSharing) const {
    QStringList labels;
    for (int number = 1; const QString& prompt : distinctParts(prompts)) {
        for (const uint64_t seed : seeds) {
            for (const double strength : strengths) {
                QStringList parts;
                if (prompts.size() > 1)
                    parts << (forSharing && isPrivate(prompts[number - 1]) ? QObject::tr("Prompt %L1").arg(number)
                                                                           : prompt);
                if (seeds.size() > 1)
                    parts << QObject::tr("Seed %1").arg(seed);
                if (strengths.size() > 1)
                    parts << "× " + toQt(toText(strength));
                labels << parts.join('\n');
            }
        }
        ++number;
    }
    return labels;
}

QString XyGrid::titleOf(int checkpoint, int variation) const {
    return QObject::tr("Step %L1 at strength %2")
        .arg(checkpoints.at(checkpoint).step)
        .arg(toQt(toText(requestFor(checkpoint, variation).strength)));
}

std::vector<double> parseNumbers(const QString& text, double min, double max) {
    static const QRegularExpression separator(R"([,;]?\s+|[,;]$)");
    QLocale plain = QLocale::c();
    plain.setNumberOptions(QLocale::RejectGroupSeparator);
    std::vector<double> numbers;
    for (const QString& word : text.split(separator, Qt::SkipEmptyParts)) {
        bool isNumber = false;
        numbers.push_back(plain.toDouble(word, &isNumber));
        if (!isNumber || std::isnan(numbers.back()) || numbers.back() < min || numbers.back() > max)
            return {};
    }
    return numbers;
}

} // namespace burnish
