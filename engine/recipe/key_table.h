#pragma once

#include "recipe/key_suggestion.h"
#include "recipe/value_codec.h"

#include <algorithm>

// A table of keys over a struct. Keys are dotted, and a source may nest them or spell them with dots.
namespace burnish {

struct FamilySpec;

// Where the settings form shows a key.
enum class FormLevel : std::uint8_t {
    Basic,    // Among the essentials.
    Advanced, // In its section, or when it is searched for.
    None,     // It has a control of its own.
};

template <class Owner>
struct KeyInfo {
    std::string title;
    std::string help;
    std::string aliases; // Search words: kohya's, OneTrainer's and ai-toolkit's names above all.
    // When it has an effect: under which other settings, and for which models. Null if always.
    bool (*applies)(const Owner& owner, const std::string& key) = nullptr;
    bool (*family)(const FamilySpec& family, const std::string& key) = nullptr;
    FormLevel level = FormLevel::Advanced;
};

template <class Owner>
struct Key {
    std::string name;
    KeyInfo<Owner> info;
    Codec<Owner> codec;
    // For a list: changes part of one item, given the rest of the dotted key, as in "0.lr".
    std::function<void(Owner&, const std::string& rest, const Value&)> readItem;
    std::vector<KnownKey> itemKeys;

    bool appliesTo(const Owner& owner) const { return info.applies == nullptr || info.applies(owner, name); }
};

template <class Owner>
using KeyTable = std::vector<Key<Owner>>;

template <class Owner, class T>
Key<Owner> key(std::string name, T Owner::* member, const Codec<T>& codec, KeyInfo<Owner> info) {
    return {std::move(name),
            std::move(info),
            {codec.description, [=](Owner& owner, const Value& value) { codec.read(owner.*member, value); },
             [=](const Owner& owner) { return codec.write(owner.*member); }, codec.options, codec.optionTitles}};
}

// A key inside one of the owner's parts.
template <class Owner, class Part, class T>
Key<Owner> key(std::string name, Part Owner::* part, T Part::* member, const Codec<T>& codec, KeyInfo<Owner> info) {
    return key(std::move(name), part, key("", member, codec, {}).codec, std::move(info));
}

// `memory: auto` leaves all but the budget to the plan.
template <class Owner>
void readAutoMemory(const KeyTable<Owner>& table, Owner& owner, const Value& value) {
    if (!value.is("auto"))
        throw value.mustBe("`auto`, or keys such as `{budget: 6GiB}`");
    for (const Key<Owner>& each : table)
        if (each.name.starts_with("memory.") && each.name != "memory.budget")
            each.codec.read(owner, value);
}

// Reads `value` as the key `name`; an empty name is the whole table. A bare value in place of a section sets
// its `base`, `path` or `name`, so `schedule: cosine` means `schedule: {name: cosine}`.
template <class Owner>
void readKey(const KeyTable<Owner>& table, Owner& owner, const std::string& name, const Value& value) {
    std::vector<KnownKey> known;
    for (const Key<Owner>& each : table) {
        if (each.name == name)
            return each.codec.read(owner, value);
        if (each.readItem && name.starts_with(each.name + "."))
            return each.readItem(owner, name.substr(each.name.size() + 1), value);
        known.push_back({each.name, each.info.title, each.info.aliases});
        for (const KnownKey& item : each.itemKeys)
            known.push_back({concat(each.name, ".0.", item.name), item.title, item.aliases});
        known.push_back({each.name.substr(0, each.name.find('.'))});
    }
    if (!name.empty() && std::ranges::find(known, name, &KnownKey::name) == known.end())
        throw value.unknownKey(suggestKey(name, known));

    const std::string prefix = name.empty() ? "" : name + ".";
    if (value.node().IsMap()) {
        for (const auto& entry : value.node())
            readKey(table, owner, prefix + entry.first.Scalar(), value.child(entry.second, entry.first.Scalar()));
    } else if (name == "memory" && !value.node().IsNull()) {
        readAutoMemory(table, owner, value);
    } else if (!value.node().IsNull()) {
        const auto bare = std::ranges::find_if(table, [&](const Key<Owner>& each) {
            return each.name == prefix + "base" || each.name == prefix + "path" ||
                   (!name.empty() && each.name == prefix + "name");
        });
        if (bare == table.end())
            throw value.mustBe("a set of keys, each written as `key: value`");
        bare->codec.read(owner, value);
    }
}

template <class Owner>
Json writeKeys(const KeyTable<Owner>& table, const Owner& owner) {
    Json object = Json::object();
    for (const Key<Owner>& each : table)
        object[Json::json_pointer("/" + join(split(each.name, '.'), "/"))] = each.codec.write(owner);
    return object;
}

// A list whose items have a table of their own. A dotted key reaches an item by its number or its name.
template <class Owner, class Item>
Key<Owner> listKey(const std::string& name, std::vector<Item> Owner::* member, const KeyTable<Item>& table,
                   KeyInfo<Owner> info) {
    const auto read = [=](Owner& owner, const Value& value) {
        (owner.*member).clear();
        for (const Value& item : value.items())
            readKey(table, (owner.*member).emplace_back(), "", item);
    };
    const auto write = [=](const Owner& owner) {
        Json list = Json::array();
        for (const Item& item : owner.*member)
            list.push_back(writeKeys(table, item));
        return list;
    };
    const auto readItem = [=](Owner& owner, const std::string& rest, const Value& value) {
        const std::string label = rest.substr(0, rest.find('.'));
        const bool named = table.front().name == "name";
        std::vector<std::string> labels;
        for (Item& item : owner.*member) {
            const std::string index = std::to_string(labels.size());
            labels.push_back(named ? writeKeys(table, item).value("name", index) : index);
            if (label == index || label == labels.back())
                return readKey(table, item, rest.substr(std::min(rest.size(), label.size() + 1)), value);
        }
        if (labels.empty() && rest == "0.path") // As for a run that was imported without images.
            return readKey(table, (owner.*member).emplace_back(), "path", value);
        throw value.error(concat("`", name, "` has no item `", label, "`."),
                          labels.empty() ? "Give the whole list."
                                         : concat("Name one of these: ", join(labels, ", "), "."));
    };
    std::vector<KnownKey> itemKeys;
    for (const Key<Item>& each : table)
        itemKeys.push_back({each.name, each.info.title, each.info.aliases});
    return {name, std::move(info), {"a list", read, write}, readItem, itemKeys};
}

} // namespace burnish
