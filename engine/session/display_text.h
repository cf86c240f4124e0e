#pragma once

#include "runs/diff.h"
#include "runs/health_monitor.h"
#include "runs/recommendation.h"
#include "runs/run_summaries.h"
#include "train/events.h"

// The text of events, runs and diffs, shared by the terminal and the window.
namespace burnish {

std::string describe(const DeviceChosen& device);
std::string describe(const StageReached& stage);
std::string describe(const PromptAdded& added);
std::string describe(const CheckpointSaved& checkpoint);
std::string describe(const RunMoved& move);
std::string describe(const RunDetached& detached);
std::string describe(const RunEnded& ending);
// The finding, followed by any advice.
std::string describe(const HealthVerdict& verdict);
// "Likeness 0.712, nearness 0.884" or "PSNR 31.2 dB, SSIM 0.981, LPIPS 0.012", whichever says more. Empty without
// either.
std::string describe(const Scores& scores);
// Likewise, as "0.71/0.88" or "31.2 dB".
std::string describeBriefly(const Scores& scores);
// All of them, with the nearest image's name.
std::string describeFully(const Scores& scores);
// "Samples against the dataset", or "against their targets", as describe() chooses.
std::string titleOf(const Scores& scores);
// "Step 300 is recommended.", and the reason.
std::string describe(const Recommendation& recommendation);
// "+35 %", for a loss of 1.35 times the average.
std::string describeHardness(double ratio);
// "steps: 600 → 900"
std::string describe(const SettingChange& change);
// A value of a SettingChange, without JSON's quotes.
std::string describeValue(const std::string& json);
// A line for each change, and one for what becomes of the learning rate.
std::vector<std::string> describe(const ResumeChangesFound& changes);
// "Stopped, step 300 of 800 saved". `newest` is its newest whole checkpoint, or null.
std::string describe(const RunSummary& run, const CheckpointSummary* newest);
// A sentence or two on how much differs, and what the figures mean.
std::string describe(const Diff& diff);
// The rows of a checkpoint's overview table, as (name, value).
std::vector<std::pair<std::string, std::string>> overviewOf(const Manifest& manifest);
std::string describeShape(const std::vector<int64_t>& shape);
// "2026-03-01 14:05", in local time.
std::string describeTime(int64_t secondsSince1970);
// "12.5 %", or "from zero" if the original norm was zero.
std::string describeChange(double relativeChange);
// "7.5 steps/s" or "12.0 s/step".
std::string describeSpeed(const EtaEstimate& forecast);
// Three significant digits, with no exponent.
std::string describeLoss(double loss);

} // namespace burnish
