#include "adapters/frozen_adapter.h"

#include <utility>

namespace burnish {
namespace {

thread_local AdapterUse currentUse = AdapterUse::Training;

} // namespace

bool FrozenAdapter::isInUse() const {
    return during == AdapterUse::Both || during == currentUse;
}

PreviewAdapters::PreviewAdapters() : m_before(std::exchange(currentUse, AdapterUse::Previews)) {}

PreviewAdapters::~PreviewAdapters() {
    currentUse = m_before;
}

} // namespace burnish
