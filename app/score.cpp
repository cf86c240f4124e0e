#include "app/commands.h"
#include "app/output.h"
#include "app/progress.h"
#include "core/text.h"
#include "session/score_job.h"

namespace burnish {

int runScore(const ScoreArguments& arguments) {
    if (std::ranges::count(arguments.data, "") > 0)
        throw badInput("--data is empty.", "Name a folder, an image, an archive, a table or a dataset file.");
    RecipeDraft draft;
    addDataArguments(draft, arguments.data);
    std::vector<Scores> scores;
    const int exitCode = runWithProgress([&](const Notify& notify, const StageProgress& onProgress) {
        scores =
            scoreImages({arguments.images.begin(), arguments.images.end()}, draft.layOver({}).data, notify, onProgress);
        return "";
    });
    if (exitCode != 0)
        return exitCode;

    Json list = Json::array();
    Table table{{"Image", "Likeness", "Nearness", "Nearest image"}};
    for (size_t index = 0; const Scores& each : scores) {
        const std::string& path = arguments.images[index++];
        list.push_back({{"path", path}, {"likeness", *each.likeness}, {"nearest", *each.nearness}});
        table.push_back({path, formatFixed(*each.likeness, 3), formatFixed(*each.nearness, 3), each.nearestName});
    }
    if (arguments.json)
        printJson(list);
    else
        printTable(table);
    return 0;
}

} // namespace burnish
