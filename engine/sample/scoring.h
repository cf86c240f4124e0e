#pragma once

#include "core/picture.h"
#include "core/scores.h"
#include "models/networks/lpips.h"

namespace burnish {

// The pictures have one size. `lpips` may be null, and otherwise lives on `device`.
Scores score(const Picture& picture, const Picture& target, const Lpips* lpips, at::Device device);

} // namespace burnish
