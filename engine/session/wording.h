#pragma once

#include "train/events.h"

// How the terminal and the window both put an event into words.
namespace burnish {

std::string describe(const DeviceChosen& device);
std::string describe(const StageReached& stage);
std::string describe(const CheckpointSaved& checkpoint);
std::string describe(const RunEnded& ending);
// "7.5 steps/s" or "12.0 s/step".
std::string describeSpeed(const Forecast& forecast);
// Three significant digits, with no exponent.
std::string describeLoss(double loss);

} // namespace burnish
