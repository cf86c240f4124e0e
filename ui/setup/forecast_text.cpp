#include "ui/setup/forecast_text.h"

#include <QObject>
#include <cmath>

namespace burnish {

QString describeCount(int64_t count) {
    const auto value = static_cast<double>(count);
    if (count < 1'000'000)
        return QString("%L1").arg(count);
    return count < 1'000'000'000 ? QObject::tr("%L1 M").arg(value / 1e6, 0, 'f', count < 10'000'000 ? 2 : 1)
                                 : QObject::tr("%L1 B").arg(value / 1e9, 0, 'f', 2);
}

QString describeMemoryUse(uint64_t bytes, uint64_t ofBytes) {
    const auto gibibytes = [](uint64_t count) {
        const double value = std::ldexp(static_cast<double>(count), -30);
        return QString("%L1").arg(value, 0, 'f', value < 10 ? 1 : 0);
    };
    return QObject::tr("%1 of %2 GiB").arg(gibibytes(bytes), gibibytes(ofBytes));
}

QString describeRoughTime(double seconds) {
    const double hours = seconds / 3600;
    if (hours < 1.5)
        return QObject::tr("~%L1 min").arg(std::max(1.0, 60 * hours), 0, 'f', 0);
    return hours < 48 ? QObject::tr("~%L1 h").arg(hours, 0, 'f', hours < 10 ? 1 : 0)
                      : QObject::tr("~%L1 days").arg(hours / 24, 0, 'f', 0);
}

} // namespace burnish
