#include "recipe/yaml_value.h"

#include "core/text.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <optional>
#include <set>

namespace burnish {
namespace {

constexpr int maxLevels = 64;
constexpr int64_t maxNodes = 100'000;
constexpr uint64_t maxExpandedBytes = 4UL << 20U;

std::string locationOf(const Origin& origin, const YAML::Mark& mark) {
    return origin.hasLines && !mark.is_null() ? concat(origin.name, ", line ", mark.line + 1) : origin.name;
}

Error tooDeep(const Origin& origin) {
    return badInput(concat(origin.name, " is nested deeper than the limit of ", maxLevels, " levels."),
                    "Check that it is a recipe, and that no alias refers to itself.");
}

// With every alias expanded.
struct TreeSize {
    int64_t nodes = 0;
    uint64_t bytes = 0;
};

void checkTree(const YAML::Node& node, const Origin& origin, int level, TreeSize& size) {
    if (level > maxLevels)
        throw tooDeep(origin);
    size.bytes += node.Scalar().size();
    if (++size.nodes > maxNodes || size.bytes > maxExpandedBytes)
        throw badInput(concat(origin.name, " expands to more than the limit of ",
                              size.nodes > maxNodes ? counted(maxNodes, "node") : formatBytes(maxExpandedBytes), "."),
                       "Use fewer aliases.");
    std::set<std::string> names;
    for (const auto& entry : node) {
        if (node.IsMap() && !names.insert(entry.first.Scalar()).second)
            throw badInput(
                concat(locationOf(origin, entry.first.Mark()), ": `", entry.first.Scalar(), "` is given twice."),
                "Keep one of the two.");
        size.bytes += node.IsMap() ? entry.first.Scalar().size() : 0;
        checkTree(node.IsMap() ? entry.second : YAML::Node(entry), origin, level + 1, size);
    }
}

template <class Number>
std::optional<Number> parseNumber(const YAML::Node& node) {
    std::string text = node.IsScalar() ? node.Scalar() : "";
    std::erase(text, '_'); // As in 10_000.
    const char* end = text.data() + text.size();
    Number number{};
    const auto result = std::from_chars(text.data() + (text.starts_with('+') ? 1 : 0), end, number);
    return result.ec == std::errc() && result.ptr == end ? std::optional(number) : std::nullopt;
}

} // namespace

YAML::Node parseYaml(const std::string& text, const Origin& origin) {
    try {
        std::vector<YAML::Node> documents = YAML::LoadAll(text);
        std::erase_if(documents, [](const YAML::Node& document) { return document.IsNull(); });
        if (documents.size() > 1)
            throw badInput(concat(origin.name, " holds several YAML documents."), "Keep one recipe in a file.");
        const YAML::Node root = documents.empty() ? YAML::Node() : documents.front();
        TreeSize size;
        checkTree(root, origin, 0, size);
        return root;
    } catch (const YAML::Exception& error) {
        if (error.msg == YAML::ErrorMsg::BAD_FILE) // What yaml-cpp says at its own limit of depth.
            throw tooDeep(origin);
        throw badInput(concat(locationOf(origin, error.mark), ": this is not valid YAML (", error.msg, ")."),
                       "Indent with plain spaces, and put quotes around text that starts with * or holds a colon.");
    }
}

Value::Value(const YAML::Node& node, std::string key, Origin origin)
    : m_node(node), m_key(std::move(key)), m_origin(std::move(origin)) {}

Value Value::child(const YAML::Node& node, const std::string& name) const {
    return {node, m_key.empty() ? name : concat(m_key, ".", name), m_origin};
}

bool Value::is(std::string_view word) const {
    return m_node.IsScalar() && asciiLower(m_node.Scalar()) == word;
}

std::string Value::text() const {
    if (!m_node.IsScalar() && !m_node.IsNull())
        throw mustBe("text, in quotes if it holds a colon or a bracket");
    return m_node.Scalar();
}

bool isElsewhere(std::string_view path) {
    return (path.size() > 2 && std::isalpha(static_cast<unsigned char>(path[0])) != 0 && path[1] == ':' &&
            (path[2] == '/' || path[2] == '\\')) ||
           path.starts_with("https://") || path.starts_with("http://");
}

fs::path Value::path() const {
    if (isElsewhere(text()))
        return text();
    if (text().starts_with("~/") && !m_origin.home.empty())
        return resolvePath(text().substr(2), m_origin.home);
    return text().empty() ? fs::path() : resolvePath(text(), m_origin.folder);
}

int64_t Value::integer(int64_t min, int64_t max) const {
    auto value = parseNumber<int64_t>(m_node);
    const auto real = parseNumber<double>(m_node);
    // 1e4 and 800.0 are whole numbers, but 1.000 may be a thousand.
    const bool plainlyWhole =
        m_node.Scalar().find_first_of("eE") != std::string::npos || m_node.Scalar().ends_with(".0");
    if (!value && real && plainlyWhole && *real == std::floor(*real) && std::abs(*real) < 1e15)
        value = static_cast<int64_t>(*real);
    if (!value || *value < min || *value > max)
        throw mustBe(concat("a whole number from ", min, " to ", max));
    return *value;
}

double Value::number(double min, double max) const {
    const auto value = parseNumber<double>(m_node);
    if (!value || std::isnan(*value) || *value < min || *value > max)
        throw mustBe(concat("a number from ", min, " to ", max, ", with a point for decimals"));
    return *value;
}

std::vector<Value> Value::items() const {
    if (m_node.IsNull())
        return {};
    if (!m_node.IsSequence())
        return {*this};
    std::vector<Value> items;
    for (const YAML::Node& item : m_node)
        items.push_back(child(item, std::to_string(items.size())));
    return items;
}

std::vector<Value> Value::words() const {
    std::vector<Value> words;
    for (const Value& item : items()) {
        std::string text = item.m_node.Scalar();
        if (text.find_first_of(", ") == std::string::npos) {
            words.emplace_back(item.m_node, m_key, m_origin);
            continue;
        }
        std::ranges::replace_if(text, [](char each) { return each == ',' || each == '[' || each == ']'; }, ' ');
        for (const std::string& word : split(text, ' '))
            if (!word.empty())
                words.emplace_back(YAML::Node(word), m_key, m_origin);
    }
    return words;
}

Error Value::error(const std::string& problem, const std::string& remedy) const {
    return badInput(m_origin.name.empty() ? problem : concat(locationOf(m_origin, m_node.Mark()), ": ", problem),
                    remedy);
}

Error Value::unknownKey(const std::string& guess) const {
    return error(
        concat("there is no key `", m_key, "`."),
        concat(guess.empty() ? "" : concat("Did you mean `", guess, "`? "), "docs/recipe.md lists every key."));
}

Error Value::mustBe(const std::string& expected) const {
    const char* shape = m_node.IsSequence() ? "a list" : "a set of keys";
    const std::string found = m_node.Scalar().empty() ? "empty" : concat("`", m_node.Scalar().substr(0, 80), "`");
    return error(concat(m_key.empty() ? "a recipe" : concat("`", m_key, "`"), " cannot be ",
                        m_node.IsSequence() || m_node.IsMap() ? shape : found, "."),
                 concat("Make it ", expected, "."))
        .about({m_key});
}

} // namespace burnish
