#pragma once

#include "core/cuda_libraries.h"
#include "ui/dialogs/work_dialog.h"

namespace burnish {

// Downloads the CUDA libraries, from the moment that it is made. They load only as Burnish starts, so it then offers
// to start it again.
class CudaDialog : public WorkDialog {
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
