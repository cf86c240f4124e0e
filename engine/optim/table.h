#pragma once

#include "recipe/optimizer_spec.h"

#include <array>

// Every optimiser, in the order that users see. Each is defined in its own file, such as lion.cpp.
namespace burnish::optimizers {

const OptimizerSpec* prodigy();
const OptimizerSpec* scheduleFree();
const OptimizerSpec* lion();
const OptimizerSpec* sgd();
const OptimizerSpec* muon();

inline constexpr std::array table{adamW, adamW8Bit, adafactor, prodigy, scheduleFree, lion, sgd, muon};

} // namespace burnish::optimizers
