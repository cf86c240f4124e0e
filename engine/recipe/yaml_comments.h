#pragma once

#include <string>
#include <vector>

namespace burnish {

// The comments of a YAML text, which yaml-cpp drops. Each is tied to the key beside or below it, so that it can be put
// into a text that is written anew.
class YamlComments {
public:
    YamlComments() = default;
    explicit YamlComments(const std::string& yaml);

    // A comment whose key is gone moves to that key's section, or else to the end.
    std::string addedTo(const std::string& yaml) const;

private:
    struct Comment {
        std::string text;
        std::string key; // Dotted. Empty for one after the last key.
        bool endsLine = false;
    };

    std::vector<Comment> m_comments;
};

} // namespace burnish
