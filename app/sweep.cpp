#include "app/commands.h"

#include "app/output.h"
#include "app/progress.h"
#include "core/text.h"
#include "session/lr_sweep.h"

#include <algorithm>
#include <cmath>
#include <iostream>

namespace burnish {
namespace {

void printAsJson(const LrSweep& sweep) {
    Json report{{"suggestion", nullptr},
                {"groups", sweep.groupRates},
                {"first_val_loss", sweep.firstLoss},
                {"points", nlohmann::json::array()}};
    if (sweep.suggestion)
        report["suggestion"] = *sweep.suggestion;
    for (const auto& [rate, loss] : sweep.points)
        report["points"].push_back({{"lr", rate}, {"val_loss", loss}});
    printJson(report);
}

// The bars run from the lowest loss to a little over the first.
void printCurve(const LrSweep& sweep) {
    double lowest = 0.999 * sweep.firstLoss;
    for (const auto& [rate, loss] : sweep.points)
        lowest = std::min(lowest, loss);
    Table rows{{"Learning rate", "Loss", ""}};
    for (const auto& [rate, loss] : sweep.points) {
        const double length = 1 + 40 * (loss - lowest) / (sweep.firstLoss - lowest);
        rows.push_back({formatShort(rate), formatFixed(loss, 5),
                        std::string(std::lround(std::min(length, 50.0)), '#') + (length > 50 ? ">" : "")});
    }
    printTable(rows);
    std::string options;
    for (const auto& [group, rate] : sweep.groupRates)
        options += concat(" --set groups.", group, ".lr=", formatShort(rate));
    std::cout << '\n' << sweep.verdict << (options.empty() ? "" : "\nTo use it:") << options << '\n';
}

} // namespace

int runSweep(const SweepArguments& arguments) {
    LrSweep sweep;
    const int exitCode = runWithProgress([&](const Notify& notify, const StageProgress& onProgress) {
        sweep = sweepLearningRates({draftOf(arguments.training), arguments.training.device, arguments.steps}, notify,
                                   onProgress);
        return concat("Measured the loss at ", counted(std::ssize(sweep.points), "learning rate"), ".");
    });
    if (exitCode == 0)
        (arguments.json ? printAsJson : printCurve)(sweep);
    return exitCode;
}

} // namespace burnish
