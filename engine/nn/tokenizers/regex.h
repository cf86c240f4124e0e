#pragma once

#include "core/files.h"

#include <memory>
#include <string>
#include <vector>

struct pcre2_real_code_8;

namespace burnish {

// Throws for a prompt that is not UTF-8, such as an argument typed in another encoding.
void requireUtf8(std::string_view text);

// A Unicode regular expression as Hugging Face's tokenizers write them, run by PCRE2. Thread safe.
class Regex {
public:
    Regex(std::string_view pattern, fs::path source); // Errors name `source`.

    // Gap, match, gap, ..., gap, like Python's re.split with a group. No match is empty. `text` must be valid UTF-8.
    std::vector<std::string_view> split(std::string_view text) const;

private:
    fs::path m_source;
    std::shared_ptr<pcre2_real_code_8> m_code;
};

} // namespace burnish
