#include "app/commands.h"
#include "app/progress.h"
#include "core/text.h"

#include <QScopeGuard>
#include <algorithm>

namespace burnish {

int runExample(const KanjiRequest& request) {
    const fs::path folder = resolvePath(request.folder);
    if (request.folder.empty() || isFile(folder) || !entriesOf(folder).empty())
        throw badInput(request.folder.empty()
                           ? "DIR is empty."
                           : concat(folder, isFile(folder) ? " is a file." : " already holds files."),
                       "Choose a new or empty folder for the example.");
    requireListable(folder);
    return runWithProgress([&](const Notify&, const StageProgress& onProgress) {
        const bool isNew = !fs::exists(fs::symlink_status(folder));
        QScopeGuard undo([&] { // Partial output would block a retry.
            std::ranges::for_each(isNew ? std::vector{folder} : entriesOf(folder), removeQuietly);
        });
        const int64_t count = renderKanji(request, std::bind_front(onProgress, "Rendering kanji"));
        undo.dismiss();
        return concat("Wrote ", counted(count, "image"), " of ", request.resolution, " px in ", folder,
                      ", with their captions. CREDITS.md there says how they may be shared.");
    });
}

} // namespace burnish
