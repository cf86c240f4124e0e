#include "app/commands.h"
#include "app/output.h"
#include "core/text.h"
#include "runs/run_folder.h"
#include "session/display_text.h"
#include "session/run_review.h"
#include "session/run_tail.h"

#include <iostream>
#include <map>
#include <ranges>

namespace burnish {
namespace {

constexpr size_t maxHardest = 10;

// The means over the later half of the run. Its last step alone would say little, as a schedule ends near zero.
std::vector<GroupMetrics> recentGroups(const RunStarted& run) {
    std::map<std::string, std::pair<GroupMetrics, double>> totals;
    for (const StepMetrics& metrics : run.history | std::views::drop(run.history.size() / 2)) {
        for (const GroupMetrics& group : metrics.groups) {
            auto& [sum, count] = totals[group.name];
            sum.gradientNorm += group.gradientNorm;
            sum.updateRatio += group.updateRatio;
            ++count;
        }
    }
    std::vector<GroupMetrics> means;
    means.reserve(totals.size());
    for (const auto& [name, total] : totals)
        means.push_back({name, total.first.gradientNorm / total.second, total.first.updateRatio / total.second});
    return means;
}

void warnOfGaps(const RunStarted& run) {
    const int64_t lost = run.history.empty() ? 0 : run.history.back().step - std::ssize(run.history);
    if (lost > 0)
        std::cerr << "warning: " << RunFolder{run.folder}.metrics().string() << " has no readable line for "
                  << counted(lost, "step") << ", so this report goes by the others. Restore it if it was edited.\n";
}

Json toJson(const RunStarted& run, const RunReview& review) {
    constexpr std::array healthNames{"unknown", "learning", "stalled", "overfitting", "diverging"};
    const HealthVerdict& verdict = review.verdict();
    Json json{{"course", healthNames.at(static_cast<size_t>(verdict.health))},
              {"finding", verdict.finding},
              {"advice", verdict.advice}};
    for (const char* list : {"groups", "timesteps", "scores", "hardest"})
        json[list] = Json::array();
    for (const GroupMetrics& group : recentGroups(run))
        json["groups"].push_back(
            {{"name", group.name}, {"grad_norm", group.gradientNorm}, {"update_ratio", group.updateRatio}});
    for (const LossProfile::Point& point : review.profile().byTimestep())
        json["timesteps"].push_back(
            {{"timestep", point.timestep}, {"early", point.earlyError}, {"recent", point.recentError}});
    for (const auto& [step, round] : run.scores) {
        const Scores mean = meanOf(round);
        json["scores"].push_back({{"step", step}});
        for (const auto& [name, member] : scoreFields)
            json["scores"].back()[name] = orNull(mean.*member);
    }
    const std::optional<Recommendation> recommended = recommendCheckpoint({run.folder});
    json["recommended"] = recommended ? Json{{"step", recommended->step}, {"reason", recommended->reason}} : Json();
    for (const auto& [image, ratio] : review.hardest(maxHardest))
        json["hardest"].push_back({{"path", image->file.path}, {"caption", image->caption()}, {"ratio", ratio}});
    return json;
}

void printReport(const RunStarted& run, const RunReview& review) {
    std::cout << describe(review.verdict()) << '\n';
    if (const std::optional<Recommendation> recommended = recommendCheckpoint({run.folder}))
        std::cout << describe(*recommended) << '\n';
    Table groups{{"Group", "Gradient norm", "Update ratio"}};
    for (const GroupMetrics& group : recentGroups(run))
        groups.push_back({group.name, formatShort(group.gradientNorm), formatShort(group.updateRatio)});
    printSection(groups);

    Table timesteps{{"Timestep", "Early loss", "Recent loss"}};
    for (const LossProfile::Point& point : review.profile().byTimestep())
        if (std::lround(point.timestep) % 100 == 0)
            timesteps.push_back(
                {formatFixed(point.timestep, 0), describeLoss(point.earlyError), describeLoss(point.recentError)});
    printSection(timesteps);

    Table scores{{"Step", titleOf(run.scores.empty() ? Scores() : meanOf(run.scores.rbegin()->second))}};
    for (const auto& [step, round] : run.scores)
        scores.push_back({toText(step), describe(meanOf(round))});
    printSection(scores);

    Table hardest{{"Hardest images", "Loss", "Caption"}};
    for (const auto& [image, ratio] : review.hardest(maxHardest))
        hardest.push_back({image->file.path, describeHardness(ratio), image->caption()});
    printSection(hardest);
}

} // namespace

int runHealth(const HealthArguments& arguments) {
    uint64_t readBytes = 0;
    const RunStarted run = readRunSoFar(requireRun(arguments.run), readBytes);
    warnOfGaps(run);
    RunReview review(run);
    for (const StepMetrics& metrics : run.history)
        review.add(metrics);
    if (arguments.json)
        printJson(toJson(run, review));
    else
        printReport(run, review);
    return 0;
}

} // namespace burnish
