#pragma once

#include "core/error.h"
#include "ui/preferences.h"

namespace burnish {

// Stores it in `preferences`, once it proves to be ComfyUI's.
void askForComfyFolder(QWidget* parent, Preferences& preferences, const std::function<void()>& onStored,
                       const std::function<void(const Error&)>& onFailed);

} // namespace burnish
