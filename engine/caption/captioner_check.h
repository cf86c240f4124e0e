#pragma once

#include "caption/captioner.h"

namespace burnish {

// Has it describe a red disc on white. If it does not see that, the error asks for another "model". This finds a
// file that lacks layers, and a network that we have built wrongly, before either has captioned a dataset.
void requireSoundCaptioner(Captioner& captioner, const std::string& name, const CancelCheck& checkCancelled);

} // namespace burnish
