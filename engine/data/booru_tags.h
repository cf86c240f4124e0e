#pragma once

#include "core/files.h"

namespace burnish {

struct BooruTag {
    std::string name;      // With spaces for underscores, as today's models are prompted.
    bool isGeneral = true; // Not a rating, nor a character's name.
};

// A WD tagger's selected_tags.csv, in the order of its classes.
std::vector<BooruTag> readBooruTags(const fs::path& file);

} // namespace burnish
