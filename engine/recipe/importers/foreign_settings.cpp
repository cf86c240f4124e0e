#include "recipe/importers/foreign_settings.h"

#include "core/glob.h"
#include "core/text.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstring>
#include <optional>
#include <set>

namespace burnish {
namespace {

std::optional<double> numberIn(const std::string& text) {
    const std::string digits(trimmed(text));
    double value = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
    if (error == std::errc() && end == digits.data() + digits.size() && std::isfinite(value))
        return value;
    return asciiLower(digits) == "false" ? std::optional(0.0) : std::nullopt; // kohya's GUI has written that for 0.
}

bool isOff(const std::string& text) {
    const std::string word = asciiLower(text);
    return word.empty() || word == "none" || word == "no" || word == "off" || numberIn(word) == 0;
}

bool areEqual(const std::string& a, const std::string& b) {
    return asciiLower(a) == asciiLower(b) || (numberIn(a) && numberIn(a) == numberIn(b));
}

std::string abbreviated(const std::string& text) {
    size_t length = 80;
    while (length < text.size() && (static_cast<unsigned char>(text[length]) & 0xC0U) == 0x80U) // UTF-8 continuation.
        ++length;
    return join(split(text.substr(0, length), '\n'), ", ") + (length < text.size() ? "…" : "");
}

std::string printable(std::string text) {
    std::ranges::replace_if(text, [](unsigned char letter) { return letter < ' ' && letter != '\n'; }, ' ');
    return text;
}

std::string reportSection(const std::string& title, const std::string& body) {
    return body.empty() ? "" : printable(concat("\n\n", title, ":", body));
}

} // namespace

void ForeignSettings::add(const std::string& key, std::string text, const std::string& name) {
    drop(key);
    m_activeEntries[key] = m_entries.size();
    m_entries.push_back({name, std::move(text)});
}

void ForeignSettings::assumeDefaults(const FlatSettings& defaults) {
    for (const auto& [key, value] : defaults)
        if (!has(key))
            assume(key, value);
}

void ForeignSettings::rename(const std::string& from, const std::string& to) {
    if (!has(from) || from == to)
        return;
    drop(to);
    m_activeEntries[to] = m_activeEntries.extract(from).mapped();
}

void ForeignSettings::renameAll(const std::string& pairs) {
    for (const std::string& pair : splitArguments(pairs)) {
        const std::string from = pair.substr(0, pair.find('>'));
        for (const std::string& key : keysLike(from + (from.ends_with('.') ? "*" : "")))
            rename(key, pair.substr(from.size() + 1) + key.substr(from.size()));
    }
}

void ForeignSettings::addAll(const std::string& prefix, const FlatSettings& settings) {
    for (const auto& [key, text] : settings)
        add(prefix + key, text, prefix + key);
}

void ForeignSettings::drop(const std::string& key) {
    if (const auto found = m_activeEntries.extract(key); found && m_entries[found.mapped()].outcome == Outcome::Unread)
        m_entries[found.mapped()].outcome = Outcome::Ignored;
}

void ForeignSettings::dropAll(const std::string& globs) {
    for (const std::string& glob : splitArguments(globs))
        for (const std::string& key : keysLike(glob))
            drop(key);
}

void ForeignSettings::dropIfOff(const std::string& keys) {
    for (const std::string& key : splitArguments(keys))
        if (!isOn(key))
            drop(key);
}

bool ForeignSettings::isOn(const std::string& key) const {
    return !isOff(peek(key));
}

std::string ForeignSettings::peek(const std::string& key) const {
    return m_activeEntries.contains(key) ? m_entries[m_activeEntries.at(key)].text : "";
}

std::vector<std::string> ForeignSettings::keysLike(const std::string& glob) const {
    const std::string start = glob.substr(0, glob.find_first_of("*?["));
    std::vector<std::string> keys;
    for (auto each = m_activeEntries.lower_bound(start);
         each != m_activeEntries.end() && each->first.starts_with(start); ++each)
        if (matchesGlob(glob, each->first))
            keys.push_back(each->first);
    return keys;
}

std::vector<std::string> ForeignSettings::itemsOf(const std::string& list) const {
    std::vector<std::string> items;
    while (!keysLike(concat(list, ".", items.size(), ".*")).empty())
        items.push_back(concat(list, ".", items.size(), "."));
    return items;
}

std::string ForeignSettings::text(const std::string& key, const std::string& fallback) {
    if (!has(key))
        return fallback;
    record(key, Outcome::Carried, "");
    return peek(key);
}

bool ForeignSettings::flag(const std::string& key, bool fallback) {
    const std::string word = text(key, fallback ? "true" : "false");
    if (!isOff(word) && !areEqual(word, "true") && !areEqual(word, "yes") && !areEqual(word, "on") &&
        !areEqual(word, "1"))
        throw mustBe(key, "true or false");
    return !isOff(word);
}

double ForeignSettings::number(const std::string& key, double fallback) {
    const std::optional<double> value = has(key) ? numberIn(text(key)) : fallback;
    return value ? *value : throw mustBe(key, "a number, with a point for decimals");
}

int64_t ForeignSettings::integer(const std::string& key, int64_t fallback, int64_t most) {
    const double value = number(key, static_cast<double>(fallback));
    if (value != std::floor(value) || std::abs(value) > static_cast<double>(most))
        throw mustBe(key, concat("a whole number up to ", most));
    return static_cast<int64_t>(value);
}

std::vector<double> ForeignSettings::numbers(const std::string& key) {
    std::string list = text(key);
    std::ranges::replace_if(list, [](char letter) { return std::strchr(",x()[]", letter) != nullptr; }, ' ');
    std::vector<double> values;
    for (const std::string& word : splitArguments(list))
        values.push_back(numberIn(word) ? *numberIn(word) : throw mustBe(key, "numbers, separated by commas"));
    return values;
}

std::string ForeignSettings::firstOfAgreeing(const std::vector<std::string>& keys) {
    std::string first;
    for (const std::string& key : keys) {
        if (first.empty() && has(key))
            first = key;
        else if (has(key) && !areEqual(text(key), peek(first)))
            markChanged(key, concat("A recipe has one value for all, which is ", abbreviated(peek(first)), "."));
    }
    return first;
}

void ForeignSettings::record(const std::string& key, Outcome outcome, const std::string& note) {
    if (!m_activeEntries.contains(key))
        add(key, "", key);
    Entry& entry = m_entries[m_activeEntries.at(key)];
    if (entry.name.empty() && !note.empty())
        entry.name = key;
    entry.outcome = std::max(entry.outcome, outcome);
    if (entry.note.find(note) == std::string::npos)
        entry.note += " " + note;
}

std::vector<ForeignSettings::Entry*> ForeignSettings::unreadLike(const std::string& globs) {
    std::vector<Entry*> entries;
    for (const std::string& word : splitArguments(globs)) {
        const std::vector<std::string> parts = split(word, '=');
        for (const std::string& key : keysLike(parts.front()))
            if (Entry& entry = m_entries[m_activeEntries.at(key)];
                entry.outcome == Outcome::Unread && (parts.size() == 1 || areEqual(entry.text, parts.back())))
                entries.push_back(&entry);
    }
    return entries;
}

void ForeignSettings::ignore(const std::string& globs) {
    for (Entry* entry : unreadLike(globs))
        entry->outcome = Outcome::Ignored;
}

void ForeignSettings::markUnsupportedIfOn(const std::string& globs, const std::string& note) {
    for (Entry* entry : unreadLike(globs))
        if (!isOff(entry->text))
            *entry = {entry->name, entry->text, Outcome::Unsupported, " " + note};
}

std::string ForeignSettings::nameOf(const std::string& key) const {
    const std::string name = has(key) ? m_entries[m_activeEntries.at(key)].name : "";
    return name.empty() ? key : name;
}

std::string ForeignSettings::locationOf(const std::string& key) const {
    const std::string name = has(key) ? m_entries[m_activeEntries.at(key)].name : "";
    return concat(m_file, name.empty() ? "" : concat(", at `", name, "`"));
}

Error ForeignSettings::mustBe(const std::string& key, const std::string& expected) const {
    return badInput(concat(locationOf(key), ": the value cannot be `", abbreviated(peek(key)), "`."),
                    concat("Make it ", expected, "."));
}

Error ForeignSettings::unsupported(const std::string& what, const std::string& remedy) const {
    return badInput(concat(m_file, " needs ", what, ", which Burnish lacks."), remedy);
}

ForeignSettings::Outcome ForeignSettings::outcomeOf(const Entry& entry) {
    if (entry.outcome != Outcome::Unread)
        return entry.outcome;
    return isOff(entry.text) ? Outcome::Ignored : Outcome::Unsupported;
}

std::string ForeignSettings::linesOf(Outcome outcome) const {
    std::string lines;
    for (const Entry& entry : m_entries)
        if (outcomeOf(entry) == outcome && !entry.name.empty())
            lines += concat("\n- ", entry.name, entry.text.empty() ? " (its default)" : " = " + abbreviated(entry.text),
                            ":", entry.note.empty() ? " Burnish has no such setting." : entry.note);
    return lines;
}

// Many ignored keys of one section are abbreviated as `section.*`.
std::string ForeignSettings::namesOf(Outcome outcome) const {
    constexpr size_t maxNamed = 4;
    std::map<std::string, std::set<std::string>> bySection;
    for (const Entry& entry : m_entries)
        if (outcomeOf(entry) == outcome && !entry.name.empty())
            bySection[entry.name.substr(0, entry.name.find('.'))].insert(entry.name);
    std::vector<std::string> parts;
    parts.reserve(bySection.size());
    for (const auto& [section, names] : bySection)
        parts.push_back(outcome == Outcome::Ignored && names.size() > maxNamed ? concat("any other ", section, ".*")
                                                                               : join(names, ", "));
    return parts.empty() ? "" : concat(" ", join(parts, ", "), ".");
}

std::string ForeignSettings::caveats() const {
    return reportSection("To do", m_tasks.empty() ? "" : "\n- " + join(m_tasks, "\n- ")) +
           reportSection("Changed", linesOf(Outcome::Changed)) +
           reportSection("Not carried over", linesOf(Outcome::Unsupported));
}

std::string ForeignSettings::report(const std::string& format) const {
    return concat(printable(concat("Made from ", m_file, ", ", format, ".")), caveats(),
                  reportSection("Carried over", namesOf(Outcome::Carried)),
                  reportSection("Automatic here, without effect there, or only about how that tool runs",
                                namesOf(Outcome::Ignored)));
}

} // namespace burnish
