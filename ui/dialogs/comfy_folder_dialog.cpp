#include "ui/dialogs/comfy_folder_dialog.h"

#include "hub/comfy_folder.h"
#include "ui/background_job.h"
#include "ui/widgets/file_dialogs.h"

#include <QWidget>

namespace burnish {

void askForComfyFolder(QWidget* parent, Preferences& preferences, const std::function<void()>& onStored,
                       const std::function<void(const Error&)>& onFailed) {
    askForFolder(parent, QObject::tr("Choose ComfyUI's folder"), [=, &preferences](const fs::path& folder) {
        auto* job = new BackgroundJob;
        job->setParent(parent);
        QObject::connect(job, &BackgroundJob::failed, parent, onFailed);
        job->start([folder](const auto&) { return findComfyFolder(folder); },
                   [onStored, &preferences](const fs::path& found) {
                       preferences.setComfyFolder(found);
                       onStored();
                   });
    });
}

} // namespace burnish
