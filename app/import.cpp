#include "app/commands.h"
#include "app/progress.h"
#include "core/text.h"
#include "session/importing.h"

namespace burnish {

int runImport(const ImportArguments& arguments) {
    if (arguments.out.empty())
        throw badInput("--out is empty.", "Name a new or empty folder for the run.");
    ImportRequest request{.source = arguments.source, .averages = arguments.averages, .out = arguments.out};
    if (!arguments.model.empty())
        request.draft.addLiteral("model.base", arguments.model, "--model");
    if (!arguments.data.empty())
        request.draft.addData({arguments.data.begin(), arguments.data.end()});
    for (const std::string& assignment : arguments.assignments)
        request.draft.addAssignment(assignment);
    return runWithProgress([&](const Notify& notify, const StageProgress& onProgress) {
        return concat(importRun(request, notify, onProgress), "\nTo train on: burnish resume ", arguments.out,
                      arguments.data.empty() ? " --data PICTURES" : "");
    });
}

} // namespace burnish
