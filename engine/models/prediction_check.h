#pragma once

#include "core/error.h"
#include "models/family.h"

// Whether a UNet predicts epsilon or v, detected from its output and not from its files.
namespace burnish {

// Each error is an MSE relative to the target's mean square, so 0 is perfect and a model that has learnt nothing has 1
// or more.
struct PredictionFit {
    double noiseError = 1;
    std::optional<double> velocityError; // Measured only if noise clearly does not fit.
    Prediction shown = Prediction::Auto; // Auto if neither clearly fits.
};

// Takes one to three forward passes at 256 px or less, and no dataset. The text encoders and the denoiser must be
// loaded.
PredictionFit measurePrediction(const Family& model, Precision precision);

// Bad input: the model clearly predicts something other than it was opened for.
struct PredictionTypeMismatch : Error {
    PredictionTypeMismatch(Error refusal, Prediction prediction) : Error(std::move(refusal)), shown(prediction) {}

    Prediction shown;
};

// Throws PredictionTypeMismatch. Skips a flow model, and one that `model.convert_prediction` is to change.
void requirePredictionFits(const Family& model, Precision precision);

} // namespace burnish
