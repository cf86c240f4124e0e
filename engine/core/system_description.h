#pragma once

#include <string>
#include <vector>

// System information for bug reports.
namespace burnish {

std::string describeSystem();
std::string processorName();
std::vector<std::string> processorFlags(); // "avx2", "fma", ...
// As in 580.65.06. Empty if the driver does not say.
std::string nvidiaDriverRelease();

} // namespace burnish
