#pragma once

#include "ui/checkpoints/run_library.h"

class QWidget;

namespace burnish {

void askToRename(QWidget* parent, RunLibrary& library, const fs::path& run);

} // namespace burnish
