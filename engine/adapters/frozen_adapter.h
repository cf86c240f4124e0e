#pragma once

#include "adapters/adapter.h"

namespace burnish {

// One layer's part of an item of `model.adapters`.
struct FrozenAdapter {
    Adapter adapter;
    AdapterUse during = AdapterUse::Both;
    size_t position = 0;     // In that list.
    std::string fingerprint; // Of the whole file.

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
