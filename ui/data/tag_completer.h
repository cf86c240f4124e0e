#pragma once

#include "ui/data/tag_counts.h"

class QLineEdit;
class QPlainTextEdit;

// While a tag is typed, a popup lists the dataset's tags that start like it. Tab takes the first, and the arrows and
// Return another.
namespace burnish {

void completeTags(QLineEdit* field, TagCounts& counts);
void completeTags(QPlainTextEdit* field, TagCounts& counts);

} // namespace burnish
