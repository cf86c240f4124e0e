#pragma once

#include "core/image.h"

#include <string>
#include <vector>

namespace burnish {

// The records of a TensorBoard event file. A file is these, one after another. Times are in seconds since 1970.
using Scalars = std::vector<std::pair<std::string, double>>;

std::string firstEventRecord(double time);
std::string scalarsRecord(double time, int64_t step, const Scalars& scalars);
std::string imageRecord(double time, int64_t step, const std::string& tag, Size size, std::string_view png);

// The masked CRC-32C of the TFRecord format.
uint32_t maskedCrc(std::string_view bytes);

} // namespace burnish
