#pragma once

#include "models/family.h"

// `model.adapters`: adapters from files, which act beside the trained ones. No table of a layer's tensors lists them,
// so no checkpoint, export or merge can hold them.
namespace burnish {

// Throws unless each one is there and fits the model, which need not be loaded. It passes over what is still on the
// hub.
void checkFrozenAdapters(const Family& model, const std::vector<FrozenAdapterSettings>& adapters);

// Gives a loaded model those that act during `use`, in place of any that it has. LoRAs are kept in `precision`.
// On the device at::kMeta they have only shapes, and one that is still on the hub is left out. Returns warnings.
std::vector<Notice> attachFrozenAdapters(const Family& model, const std::vector<FrozenAdapterSettings>& adapters,
                                         AdapterUse use, Precision precision);

// Whether a prompt has another encoding in previews than in training.
bool previewsChangeTextEncoder(const Family& model);

} // namespace burnish
