#pragma once

#include "models/files/name_table.h"

namespace burnish {

// For a whole model of SD 1.x's layout, whose names begin with the component's. Theirs have dots for slashes.
NameTable burnNames(int64_t textLayers);

} // namespace burnish
