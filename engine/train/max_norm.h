#pragma once

#include "train/trained_parameters.h"

namespace burnish {

// Max-norm regularisation (Srivastava et al. 2014), as kohya's `scale_weight_norms`: where what an adapter adds to its
// weight has a Frobenius norm above `maxNorm`, its factors are scaled down alike. A DoRA's magnitudes stay. Nothing is
// read from the device.
void applyMaxNorm(const TrainedParameters& parameters, std::span<const MatchedGroup> groups, double maxNorm);

} // namespace burnish
