#include "app/commands.h"
#include "app/signals.h"
#include "app/terminal.h"
#include "session/training_session.h"

namespace burnish {
namespace {

TrainRequest requestFrom(const TrainArguments& arguments) {
    if (arguments.out.empty())
        throw badInput("--out is empty.", "Name a new or empty folder for the run.");
    if (isFolder(arguments.recipe))
        throw badInput(arguments.recipe + " is a folder, not a recipe.", "Give a folder of pictures with --data.");
    TrainRequest request{.folder = arguments.out, .device = arguments.device, .stopAt = arguments.stopAt};
    if (!arguments.recipe.empty())
        request.draft.addFile(arguments.recipe);
    if (!arguments.model.empty())
        request.draft.addLiteral("model.base", arguments.model, "--model");
    if (!arguments.data.empty())
        request.draft.addData({arguments.data.begin(), arguments.data.end()});
    for (const std::string& assignment : arguments.assignments)
        request.draft.addAssignment(assignment);
    return request;
}

} // namespace

int runTrain(const TrainArguments& arguments) {
    deferSignals();
    Terminal terminal;
    TrainingSession session(requestFrom(arguments));
    bool stopping = false;
    while (true) {
        if (!stopping && deferredSignal() != 0) {
            stopping = true;
            session.stop();
            terminal.print("Stopping, and saving what has been trained. Ctrl-C again ends at once, without saving.");
        }
        for (const Event& event : session.takeEvents()) {
            terminal.show(event);
            if (const auto* failed = std::get_if<RunFailed>(&event))
                throw failed->error;
            if (std::holds_alternative<RunEnded>(event))
                return stopping ? exitSignalBase + deferredSignal() : 0;
        }
        std::this_thread::sleep_for(std::chrono::milliseconds(40));
    }
}

} // namespace burnish
