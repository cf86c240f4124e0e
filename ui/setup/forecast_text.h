#pragma once

#include <QString>

namespace burnish {

// "5.7 M"
QString describeCount(int64_t count);
// Coarsely rounded, since forecasts are approximate.
QString describeMemoryUse(uint64_t bytes, uint64_t ofBytes);
QString describeRoughTime(double seconds);

} // namespace burnish
