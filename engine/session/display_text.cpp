#include "session/display_text.h"

#include "core/text.h"
#include "recipe/recipe_writer.h"
#include "train/plan_summary.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <ctime>

namespace burnish {
namespace {

std::string describeLikeness(const Scores& scores) {
    if (!scores.likeness || !scores.nearness)
        return "";
    return concat("Likeness ", formatFixed(*scores.likeness, 3), ", nearness ", formatFixed(*scores.nearness, 3));
}

std::string describeTargetScores(const Scores& scores) {
    if (!scores.psnr || !scores.ssim)
        return "";
    return concat("PSNR ", formatFixed(*scores.psnr, 1), " dB, SSIM ", formatFixed(*scores.ssim, 3),
                  scores.lpips ? ", LPIPS " + formatFixed(*scores.lpips, 3) : "");
}

} // namespace

std::string describe(const DeviceChosen& device) {
    return concat("Using ", device.name, ", because ", device.reason, ".");
}

std::string describe(const StageReached& stage) {
    return stage.total > 0 ? concat(stage.activity, ": ", stage.done + 1, " of ", stage.total) : stage.activity;
}

std::string describe(const PromptAdded& added) {
    return concat("The samples now also include `", added.prompt, "`.");
}

std::string describe(const CheckpointSaved& checkpoint) {
    return concat("Saved ", formatBytes(checkpoint.bytes), " in ", checkpoint.folder,
                  checkpoint.changed ? "" : ". No weight has changed yet, so it is only a place to resume from.");
}

std::string describe(const RunEnded& ending) {
    if (ending.ending == Ending::Finished)
        return concat("Finished ", counted(ending.step, "step"));
    if (ending.ending == Ending::Interrupted)
        return concat("Was interrupted at step ", ending.step);
    return ending.step == 0 ? "Stopped before step 1" : concat("Stopped at step ", ending.step);
}

std::string describe(const RunDetached& detached) {
    return concat("The run is on ", detached.machine, ", and goes on there if this machine sleeps or disconnects.");
}

std::string describe(const RunMoved& move) {
    return concat("The run goes on in ", move.folder);
}

std::string describe(const HealthVerdict& verdict) {
    return concat(verdict.finding, verdict.advice.empty() ? "" : " ", verdict.advice);
}

std::string describe(const Scores& scores) {
    return scores.leadsWithLikeness() ? describeLikeness(scores) : describeTargetScores(scores);
}

std::string describeBriefly(const Scores& scores) {
    if (scores.leadsWithLikeness() && scores.nearness)
        return concat(formatFixed(*scores.likeness, 2), "/", formatFixed(*scores.nearness, 2));
    return scores.psnr ? formatFixed(*scores.psnr, 1) + " dB" : "";
}

std::string describeFully(const Scores& scores) {
    std::vector lines{describeLikeness(scores), describeTargetScores(scores)};
    if (!scores.nearestName.empty())
        lines.front() += concat(scores.isCopy() ? ": a copy of " : " to ", scores.nearestName);
    if (!scores.leadsWithLikeness())
        std::ranges::reverse(lines);
    std::erase(lines, "");
    return join(lines, "\n");
}

std::string titleOf(const Scores& scores) {
    return scores.leadsWithLikeness() ? "Samples against the dataset" : "Samples against their targets";
}

std::string describe(const Recommendation& recommendation) {
    return concat("Step ", recommendation.step, " is recommended. ", recommendation.reason);
}

std::string describeHardness(double ratio) {
    return concat("+", formatFixed(100 * (ratio - 1), 0), " %");
}

std::string describe(const SettingChange& change) {
    if (change.before == "null" || change.after == "null")
        return concat(change.key, change.before == "null" ? ": added, as " + describeValue(change.after) : ": removed");
    return concat(change.key, ": ", describeValue(change.before), " → ", describeValue(change.after));
}

std::string describeValue(const std::string& json) {
    std::string text;
    bool quoted = false;
    for (size_t index = 0; index < json.size(); ++index) {
        if (json[index] == '"') {
            quoted = !quoted;
            continue;
        }
        text += json[index] == '\\' ? json[++index] : json[index];
        if (!quoted && (json[index] == ',' || json[index] == ':'))
            text += ' ';
    }
    return text.empty() || json == "null" ? "none" : text;
}

std::vector<std::string> describe(const ResumeChangesFound& changes) {
    std::vector<std::string> lines;
    lines.reserve(changes.settings.size());
    for (const SettingChange& change : changes.settings)
        lines.push_back(describe(change));
    if (!changes.dataEdits.empty())
        lines.push_back("The data: " + changes.dataEdits);
    if (changes.newLearningRates.empty())
        return lines;

    const auto describeCurve = [&](const std::vector<LearningRatePoint>& rates) -> std::string {
        const auto next = std::ranges::upper_bound(rates, changes.step, {}, &LearningRatePoint::step);
        const auto at = [](const LearningRatePoint& point) {
            return concat(formatShort(point.rate), " at step ", point.step);
        };
        if (next == rates.end())
            return "had ended with " + at(rates.back());
        return next + 1 == rates.end() ? "is " + at(*next) : concat("goes from ", at(*next), " to ", at(rates.back()));
    };

    lines.push_back(concat("The largest learning rate of any group now ", describeCurve(changes.newLearningRates),
                           ". As planned, it ", describeCurve(changes.plannedLearningRates), "."));
    return lines;
}

std::string describe(const RunSummary& run, const CheckpointSummary* newest) {
    const std::string saved =
        newest != nullptr ? concat("step ", newest->step, " of ", run.record.totalSteps, " saved") : "no checkpoint";
    if (!run.remoteMachine.empty() && !run.cannotSave)
        return concat("On ", run.remoteMachine, ", ", saved, " here");
    switch (run.status) {
    case RunStatus::Finished:
        if (newest == nullptr || newest->step != run.record.totalSteps)
            return "Damaged, " + saved;
        if (newest->step < newest->totalSteps)
            return concat("Finished early, at step ", newest->step, " of ", newest->totalSteps);
        return "Finished " + counted(run.record.totalSteps, "step");
    case RunStatus::Training:
        return (run.cannotSave ? "Waiting to save, " : "Training, ") + saved;
    case RunStatus::Interrupted:
        return "Interrupted, " + saved;
    case RunStatus::FromNewerBurnish:
        return "Written by a newer Burnish; update to open it";
    default:
        // One that was imported or merged has never run, so it has not stopped.
        return (newest != nullptr && newest->step == run.record.firstStep ? "Ready, " : "Stopped, ") + saved;
    }
}

std::string describe(const Diff& diff) {
    const std::string all = counted(std::ssize(diff.tensors), "trained tensor");
    if (diff.identical())
        return concat("The weights are identical, in all ", all, ".");
    const auto moved =
        std::ranges::count_if(diff.tensors, [](const TensorChange& change) { return change.distance > 0; });
    const bool ofAdapters = std::ranges::any_of(diff.tensors, &TensorChange::ofAdapters);
    return concat(moved, " of ", all, moved == 1 ? " differs." : " differ.",
                  " A change is the size of B − A over that of A",
                  ofAdapters ? "; two adapters are compared by their effects." : ".");
}

std::vector<std::pair<std::string, std::string>> overviewOf(const Manifest& manifest) {
    const NumericsFingerprint& numerics = manifest.numerics;
    std::vector<std::pair<std::string, std::string>> rows{
        {"Step", concat(manifest.step, " of ", manifest.totalSteps, ", epoch ", formatFixed(manifest.epochs(), 1))},
        {"Loss", describeLoss(manifest.loss)},
        {"Saved", concat(describeTime(manifest.savedAt), ", ", formatBytes(manifest.totalBytes()))},
        {"Trains", describeWhatIsTrained(manifest.draft().resolveStored())},
        {"Holds", concat(counted(manifest.trainedParameters, "parameter"), ", with their optimiser state",
                         manifest.files.contains(emaFileName) ? " and EMA" : "")},
        {"Numerics", concat(numerics.device, ", ", counted(numerics.threads, "thread"), ", build ", numerics.build)},
    };
    if (const std::string losses = describeLossySavings(manifest.draft().resolveStored()); !losses.empty())
        rows.emplace_back("Memory", losses);
    if (manifest.validation)
        rows[1].second +=
            concat(", and a ", nameOfValLoss(manifest.holdsOut), " of ", describeLoss(manifest.validation->loss));
    if (!manifest.changed)
        rows.emplace_back("Warning", "No weight had changed yet");
    if (manifest.scaler)
        rows.emplace_back("Loss scale", toText(manifest.scaler->scale));
    if (manifest.parent)
        rows.emplace_back(manifest.parent->weightsOnly ? "Weights from" : "Forked from", manifest.parent->checkpoint);
    for (const auto& [step, setting] : manifest.changes)
        rows.emplace_back(concat("At step ", step), describe(setting));
    return rows;
}

std::string describeShape(const std::vector<int64_t>& shape) {
    return shape.empty() ? "scalar" : join(shape, " x ");
}

std::string describeTime(int64_t secondsSince1970) {
    std::tm local{};
    std::array<char, 32> text{};
    if (localtime_r(&secondsSince1970, &local) == nullptr)
        return "";
    return {text.data(), std::strftime(text.data(), text.size(), "%Y-%m-%d %H:%M", &local)};
}

std::string describeChange(double relativeChange) {
    if (!std::isfinite(relativeChange))
        return "from zero";
    return (relativeChange < 1 ? formatShort(100 * relativeChange) : formatFixed(100 * relativeChange, 0)) + " %";
}

std::string describeSpeed(const EtaEstimate& forecast) {
    const double seconds = forecast.secondsPerStep;
    return seconds < 1 ? formatFixed(1 / seconds, 1) + " steps/s" : formatFixed(seconds, 1) + " s/step";
}

std::string describeLoss(double loss) {
    if (!std::isfinite(loss))
        return "not finite";
    return formatFixed(loss, static_cast<int>(std::clamp(2 - std::floor(std::log10(loss)), 0.0, 8.0)));
}

} // namespace burnish
