#pragma once

#include "interop/imported_state.h"

namespace burnish {

// Groups that continue to train just the layers that were imported. A layer without a learning rate gets that of the
// group in `usual` that has its method, or else a cautious one.
std::vector<Group> groupsFor(const ImportedState& imported, const LayerTable& layers, const std::vector<Group>& usual);

} // namespace burnish
