#pragma once

#include "core/files.h"

#include <functional>

// The example dataset: kanji rendered from KanjiVG's strokes, and captioned with KANJIDIC2's English meanings.
namespace burnish {

struct KanjiRequest {
    fs::path folder;
    bool all = false;        // Every kanji in both sources, not just a dozen that the starter model has not seen.
    int64_t resolution = 64; // The starter's.
};

// Writes a PNG and a caption for each, and then the credits. Returns how many there are.
int64_t renderKanji(const KanjiRequest& request, const std::function<void(int64_t done, int64_t total)>& onProgress);

// Whether renderKanji has finished in this folder.
bool holdsKanji(const fs::path& folder);

} // namespace burnish
