#include "app/commands.h"
#include "app/terminal.h"
#include "core/text.h"

namespace burnish {

int runExample(const KanjiRequest& request) {
    const fs::path folder = resolvePath(request.folder);
    if (request.folder.empty() || isFile(folder) || !entriesOf(folder).empty())
        throw badInput(request.folder.empty()
                           ? "DIR is empty."
                           : concat(folder, isFile(folder) ? " is a file." : " already holds files."),
                       "Choose a new or empty folder for the example.");
    Terminal terminal;
    const int64_t count = drawKanji(
        request, [&](int64_t done, int64_t total) { terminal.show(StageReached{"Drawing kanji", done, total}); });
    terminal.print(concat("Drew ", counted(count, "picture"), " of ", request.resolution, " px in ", folder,
                          ", with their captions. CREDITS.md there says how they may be shared."));
    return 0;
}

} // namespace burnish
