#pragma once

#include <string>
#include <vector>

namespace burnish {

// Normalises text as CLIP does (NFC, lower case) and cuts it into contractions, runs of letters, single digits and
// runs of other signs. Spaces only separate.
std::vector<std::string> clipWords(std::string_view text);

// A word's bytes as the printable symbols of a byte-level vocabulary.
std::vector<std::string> byteSymbols(std::string_view word);

} // namespace burnish
