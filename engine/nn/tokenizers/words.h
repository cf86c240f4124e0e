#pragma once

#include <string>
#include <vector>

namespace burnish {

// Normalises text as CLIP does (NFC, lower case) and cuts it into contractions, runs of letters, single digits and
// runs of other signs. Spaces only separate.
std::vector<std::string> clipWords(std::string_view text);

// Normalises text as Qwen does (NFC) and cuts it into contractions, runs of letters with the sign or space before them,
// single digits, runs of other signs, and runs of spaces. Nothing is left out.
std::vector<std::string> qwenWords(std::string_view text);

// With U+0020 for every kind of space and line end.
std::string withPlainSpaces(std::string_view text);

// Refuses text that is not UTF-8, such as an argument typed in another encoding. The functions above do that
// themselves.
std::string asUtf8(std::string_view text);

// A word's bytes as the printable symbols of a byte-level vocabulary.
std::vector<std::string> byteSymbols(std::string_view word);

} // namespace burnish
