#pragma once

#include "core/error.h"
#include "recipe/importers/command_line.h"

#include <map>
#include <vector>

namespace burnish {

// Another tool's settings, and what has become of each. Reading one counts as carrying it over, and one that nothing
// accounts for is reported as lost, so none can be dropped in silence. An empty one counts as absent.
class ForeignSettings {
public:
    explicit ForeignSettings(fs::path file) : m_file(std::move(file)) {}

    const fs::path& file() const { return m_file; }

    // These three overwrite an existing key. The report still uses the name that the file gave.
    void add(const std::string& key, std::string text, const std::string& name);
    void assume(const std::string& key, std::string text) { add(key, std::move(text), ""); } // Not in the report.
    void assumeDefaults(const FlatSettings& defaults); // For those that are absent.
    void rename(const std::string& from, const std::string& to);
    // Pairs of `from>to`, separated by spaces. A `from` that ends in a dot stands for all keys under it.
    void renameAll(const std::string& pairs);
    void addAll(const std::string& prefix, const FlatSettings& settings);
    // Removes the key, and reports it as having no effect.
    void drop(const std::string& key);
    void dropAll(const std::string& globs);
    void dropIfOff(const std::string& keys);

    // These do not mark a key as read.
    bool has(const std::string& key) const { return !peek(key).empty(); }
    bool isOn(const std::string& key) const; // Not empty, 0, false or the like.
    std::string peek(const std::string& key) const;
    std::vector<std::string> keysLike(const std::string& glob) const;
    // "concepts.0.", "concepts.1." and so on.
    std::vector<std::string> itemsOf(const std::string& list) const;

    std::string text(const std::string& key, const std::string& fallback = "");
    bool flag(const std::string& key, bool fallback = false);
    double number(const std::string& key, double fallback = 0);
    int64_t integer(const std::string& key, int64_t fallback = 0, int64_t most = 1'000'000);
    std::vector<double> numbers(const std::string& key); // As in "512,768", "(0.9, 0.99)" or a list.
    // For a setting with one value per recipe: the first key that is set. Others that differ are reported as changed.
    std::string firstOfAgreeing(const std::vector<std::string>& keys);

    // Each note is a sentence. An absent key is reported as the tool's default.
    void markChanged(const std::string& key, const std::string& note) { record(key, Outcome::Changed, note); }
    void markUnsupported(const std::string& key, const std::string& note) { record(key, Outcome::Unsupported, note); }
    void addTask(std::string task) { m_tasks.push_back(std::move(task)); }
    // These take globs separated by spaces, and touch only what is not yet accounted for. `glob=value` needs that
    // value.
    void ignore(const std::string& globs);
    void markUnsupportedIfOn(const std::string& globs, const std::string& note);

    std::string nameOf(const std::string& key) const; // As the file has it.
    // The file and the key, for a message.
    std::string locationOf(const std::string& key) const;
    Error mustBe(const std::string& key, const std::string& expected) const;
    Error unsupported(const std::string& what, const std::string& remedy) const;

    std::string report(const std::string& format) const;
    // Only what is to do, changed or lost. Each section starts with an empty line.
    std::string caveats() const;

private:
    enum class Outcome : std::uint8_t { Unread, Ignored, Carried, Changed, Unsupported };
    struct Entry {
        std::string name;
        std::string text;
        Outcome outcome = Outcome::Unread;
        std::string note;
    };

    void record(const std::string& key, Outcome outcome, const std::string& note);
    std::vector<Entry*> unreadLike(const std::string& globs);
    static Outcome outcomeOf(const Entry& entry);
    std::string linesOf(Outcome outcome) const;
    std::string namesOf(Outcome outcome) const;

    fs::path m_file;
    std::vector<Entry> m_entries;
    std::map<std::string, size_t> m_activeEntries;
    std::vector<std::string> m_tasks;
};

} // namespace burnish
