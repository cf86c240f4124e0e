#pragma once

#include "runs/step_metrics.h"

// One line of metrics.jsonl. docs/run-folder.md describes each field. A number that is not finite is written as null.
namespace burnish {

std::string formatLine(const StepMetrics& metrics);
std::optional<StepMetrics> parseLine(const std::string& text); // Nothing for step 0, or for a damaged line.

// Step 0 has only a val_loss.
std::string formatFirstLine(double valLoss);
std::optional<double> parseFirstLine(const std::string& text);

} // namespace burnish
