#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

// KanjiVG and KANJIDIC2, which set-up installs with Burnish.
namespace burnish {

using ByKanji = std::map<char32_t, std::vector<std::string>>;

// In English. Remarks such as "(kokuji)" are left out, unless a kanji has nothing else.
ByKanji readMeanings();
// As SVG paths in a square of 109 units.
ByKanji readStrokes(const std::function<bool(char32_t)>& isWanted);

} // namespace burnish
