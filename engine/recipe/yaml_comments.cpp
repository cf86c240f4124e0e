#include "recipe/yaml_comments.h"

#include "core/text.h"

#include <map>
#include <set>
#include <yaml-cpp/yaml.h>

namespace burnish {
namespace {

constexpr std::string_view tagMark = "\uE000"; // A Unicode private-use character.

// An item of a list keeps its comments when others are removed.
std::string labelOf(const YAML::Node& item, size_t index) {
    for (const char* key : {"name", "path"})
        if (item.IsMap() && item[key])
            return std::filesystem::path(item[key].Scalar()).filename();
    return toText(index);
}

struct Outline {
    std::map<std::string, size_t> lineOfKey;
    std::map<size_t, std::string> keyOfLine; // The first that starts on it.
    std::string scalars;

    void add(const YAML::Node& node, const std::string& key) {
        scalars += node.Scalar();
        size_t index = 0;
        for (const auto& entry : node) {
            const YAML::Node start = node.IsMap() ? entry.first : YAML::Node(entry);
            const std::string name =
                concat(key, key.empty() ? "" : ".", node.IsMap() ? start.Scalar() : labelOf(start, index++));
            lineOfKey.emplace(name, start.Mark().line);
            keyOfLine.emplace(start.Mark().line, name);
            add(node.IsMap() ? entry.second : start, name);
        }
    }
};

Outline outlineOf(const std::string& yaml) {
    Outline outline;
    for (const YAML::Node& document : YAML::LoadAll(yaml))
        outline.add(document, "");
    return outline;
}

// Where a comment would start, were it not inside a quoted or a block scalar.
std::vector<size_t> hashSignsIn(const std::string& line) {
    std::vector<size_t> columns;
    for (size_t column = line.find('#'); column != std::string::npos; column = line.find('#', column + 1))
        if (column == 0 || line[column - 1] == ' ' || line[column - 1] == '\t')
            columns.push_back(column);
    return columns;
}

std::string tagOf(size_t line, size_t column) {
    return concat(line, "_", column);
}

// Each # is tagged with its line and column, and the parser then shows which of them are text.
std::set<std::string> hashSignsInScalars(std::vector<std::string> lines) {
    for (size_t line = 0; line < lines.size(); ++line) {
        const std::vector<size_t> columns = hashSignsIn(lines[line]);
        for (size_t index = columns.size(); index-- > 0;)
            lines[line].insert(columns[index] + 1, concat(tagMark, tagOf(line, columns[index]), tagMark));
    }
    const std::vector<std::string> tags = split(outlineOf(join(lines, "\n")).scalars, tagMark);
    return {tags.begin(), tags.end() - 1};
}

std::optional<size_t> lineFor(std::string key, const Outline& outline) {
    for (; !key.empty(); key.resize(key.find('.') == std::string::npos ? 0 : key.rfind('.')))
        if (outline.lineOfKey.contains(key))
            return outline.lineOfKey.at(key);
    return std::nullopt;
}

} // namespace

YamlComments::YamlComments(const std::string& yaml) {
    if (yaml.find('#') == std::string::npos)
        return;
    const std::vector<std::string> lines = split(yaml, '\n');
    const std::map<size_t, std::string> keys = outlineOf(yaml).keyOfLine;
    const std::set<std::string> inScalars = hashSignsInScalars(lines);
    for (size_t line = 0; line < lines.size(); ++line) {
        for (const size_t column : hashSignsIn(lines[line])) {
            if (inScalars.contains(tagOf(line, column)))
                continue;
            const bool endsLine = !trimmed(lines[line].substr(0, column)).empty();
            auto key = keys.upper_bound(line);
            if (endsLine && key != keys.begin())
                --key;
            m_comments.push_back(
                {std::string(trimmed(lines[line].substr(column))), key == keys.end() ? "" : key->second, endsLine});
            break;
        }
    }
}

std::string YamlComments::addedTo(const std::string& yaml) const {
    if (m_comments.empty())
        return yaml;
    const Outline outline = outlineOf(yaml);
    std::vector<std::string> lines = split(yaml, '\n'); // The last is empty.
    std::vector<std::string> above(lines.size());
    for (const Comment& comment : m_comments) {
        const std::optional<size_t> line = lineFor(comment.key, outline);
        if (!line)
            above.back() += comment.text + "\n";
        else if (comment.endsLine)
            lines[*line] += "  " + comment.text;
        else
            above[*line] += concat(std::string(lines[*line].find_first_not_of(' '), ' '), comment.text, "\n");
    }
    for (size_t line = 0; line < lines.size(); ++line)
        lines[line].insert(0, above[line]);
    return join(lines, "\n");
}

} // namespace burnish
