#pragma once

#include "adapters/adapter.h"

namespace burnish {

// One layer's part of an item of `model.adapters`.
struct FrozenAdapter {
    Adapter adapter; // It has no parts if only the differences below change the layer.
    AdapterUse during = AdapterUse::Both;
    size_t position = 0;         // In that list.
    std::string fingerprint;     // Of the whole file.
    at::Tensor weightDifference; // Either may be undefined, and the adapter's strength scales both.
    at::Tensor biasDifference;

    // Whether each pass adds it to the weight, as it does all but a LoRA.
    bool changesWeight() const {
        return adapter.parts.empty() ? weightDifference.defined() : adapter.method() != methods::lora();
    }
    bool isInUse() const; // On this thread.
};

// While it lives, this thread's passes have the frozen adapters of previews. Otherwise they have those of training.
class PreviewAdapters {
public:
    PreviewAdapters();
    ~PreviewAdapters();
    PreviewAdapters(const PreviewAdapters&) = delete;
    PreviewAdapters& operator=(const PreviewAdapters&) = delete;

private:
    AdapterUse m_before;
};

} // namespace burnish
