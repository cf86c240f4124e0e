#include "app/commands.h"
#include "app/output.h"
#include "core/text.h"
#include "runs/run_summaries.h"
#include "session/display_text.h"

#include <iostream>

namespace burnish {
namespace {

void setPinned(const RunFolder& run, const std::vector<int64_t>& steps, bool pinned) {
    for (const int64_t step : steps) {
        if (!isFolder(run.checkpoint(step)))
            throw badInput(concat(run.root, " has no checkpoint of step ", step, "."),
                           "Give one of the steps that are listed.");
        writePin(run.checkpoint(step), pinned);
    }
}

Json toJson(const CheckpointSummary& checkpoint) {
    Json json{{"step", checkpoint.step},      {"path", checkpoint.folder.string()},
              {"bytes", checkpoint.bytes},    {"whole", checkpoint.isWhole()},
              {"best", checkpoint.best},      {"pinned", checkpoint.notes.pinned},
              {"note", checkpoint.notes.text}};
    if (checkpoint.isWhole())
        json.update({{"epoch", checkpoint.epochs},
                     {"loss", checkpoint.loss},
                     {"val_loss", checkpoint.validation ? checkpoint.validation->loss : NAN},
                     {"held_out", checkpoint.holdsOut},
                     {"changed", checkpoint.changed},
                     {"saved_at", checkpoint.savedAt}});
    else
        json["problem"] = checkpoint.problem;
    return json;
}

std::vector<std::string> toRow(const CheckpointSummary& checkpoint) {
    if (!checkpoint.isWhole())
        return {toText(checkpoint.step), "", "", "", formatBytes(checkpoint.bytes), "", checkpoint.problem};
    std::vector<std::string> remarks{checkpoint.changed ? "" : "nothing changed", checkpoint.best ? "best" : "",
                                     checkpoint.notes.pinned ? "pinned" : "", checkpoint.notes.text};
    std::erase(remarks, "");
    return {toText(checkpoint.step),
            formatFixed(checkpoint.epochs, 1),
            checkpoint.loss == 0 ? "" : describeLoss(checkpoint.loss),
            checkpoint.validation ? describeLoss(checkpoint.validation->loss) : "",
            formatBytes(checkpoint.bytes),
            describeTime(checkpoint.savedAt),
            join(remarks, ", ")};
}

} // namespace

int runCheckpoints(const CheckpointsArguments& arguments) {
    const RunFolder run = requireRun(arguments.run);
    setPinned(run, arguments.pins, true);
    setPinned(run, arguments.unpins, false);

    Verifier verifier;
    const RunSummary summary = summariseRun(run, &verifier);
    if (arguments.json) {
        auto list = Json::array();
        std::ranges::transform(summary.checkpoints, std::back_inserter(list), toJson);
        printJson(list);
        return 0;
    }
    std::cout << run.root.string() << ": " << describe(summary, summary.newestIntact()) << "\n";
    if (const auto& parent = summary.record.parent)
        std::cout << "Started from " << parent->checkpoint.string() << "\n";
    const bool holdsOut = std::ranges::any_of(summary.checkpoints, &CheckpointSummary::holdsOut);
    Table table{{"Step", "Epoch", "Loss", holdsOut ? "Validation loss" : "Fixed-noise loss", "Size", "Saved", ""}};
    std::ranges::transform(summary.checkpoints, std::back_inserter(table), toRow);
    if (!summary.checkpoints.empty())
        printTable(table);
    return 0;
}

} // namespace burnish
