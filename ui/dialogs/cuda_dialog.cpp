#include "ui/dialogs/cuda_dialog.h"

#include "core/text.h"
#include "hub/cuda_download.h"
#include "ui/qt_conversions.h"
#include "ui/widgets/factories.h"

namespace burnish {

CudaDialog::CudaDialog(QWidget* parent, CudaLibraries libraries)
    : TaskDialog(parent), m_libraries(std::move(libraries)) {
    layOut(tr("Set up the GPU"),
           paragraph(tr("NVIDIA's CUDA libraries (%1) go into %2, with NVIDIA's licences for them. If you cancel, what "
                        "has arrived is kept for next time.")
                         .arg(toQt(formatBytes(m_libraries.downloadBytes())), toQt(m_libraries.folder.parent_path()))),
           tr("Download"), [this] {
               if (m_isFetched)
                   emit restartRequested();
               else
                   fetch();
           });
    connect(this, &TaskDialog::progressed, this, [this](int done, int total) {
        if (total > 0)
            showOutcome(tr("%1 of %2").arg(toQt(formatBytes(done * kibibyte)), toQt(formatBytes(total * kibibyte))),
                        "quiet");
    });
    fetch();
}

void CudaDialog::fetch() {
    perform(
        [libraries = m_libraries](const Notify&, const StageProgress& onProgress) {
            fetchCudaLibraries(libraries, [&](uint64_t done, uint64_t total) {
                onProgress({}, static_cast<int64_t>(done / kibibyte), static_cast<int64_t>(total / kibibyte));
            });
            return tr("The libraries are in place. Burnish will use the GPU once it is started again.").toStdString();
        },
        [this] {
            m_isFetched = true;
            mainButton().setText(tr("Restart Burnish"));
        });
}

} // namespace burnish
