#pragma once

#include <QStringList>

namespace burnish {

// Each text without the words that all of them start and end with: "lr-1e-4" of "mochi-lr-1e-4-v2". A number keeps the
// word before it.
QStringList distinctParts(const QStringList& texts);

} // namespace burnish
