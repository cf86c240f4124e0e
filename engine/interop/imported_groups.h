#pragma once

#include "interop/imported_state.h"

namespace burnish {

// Groups that continue to train just the layers that were imported. A layer without a learning rate gets that of the
// group in `defaults` with the same method, or else a conservative default.
std::vector<Group> groupsFor(const ImportedState& imported, const LayerTable& layers,
                             const std::vector<Group>& defaults);

} // namespace burnish
