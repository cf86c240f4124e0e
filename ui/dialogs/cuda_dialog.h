#pragma once

#include "core/cuda_libraries.h"
#include "ui/dialogs/task_dialog.h"

namespace burnish {

// Downloads the CUDA libraries, starting at once. They load only at start-up, so it then offers a restart.
class CudaDialog : public TaskDialog {
    Q_OBJECT

public:
    CudaDialog(QWidget* parent, CudaLibraries libraries);

signals:
    void restartRequested();

private:
    void fetch();

    CudaLibraries m_libraries;
    bool m_isFetched = false;
};

} // namespace burnish
