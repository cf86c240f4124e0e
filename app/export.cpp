#include "app/commands.h"
#include "app/progress.h"

namespace burnish {

int runExport(const ExportRequest& request) {
    return runWithProgress(std::bind_front(exportTo, request));
}

} // namespace burnish
