#pragma once

#include <QString>

namespace burnish {

// "5.7 M"
QString describeCount(int64_t count);
// For forecasts, which do not deserve more digits.
QString describeRoughShare(uint64_t bytes, uint64_t ofBytes);
QString describeRoughTime(double seconds);

} // namespace burnish
