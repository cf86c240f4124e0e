#pragma once

#include "formats/stored_tensor.h"

#include <deque>

namespace burnish {

// One value of a pickle. Values may be shared and may form cycles, so whoever walks them must set a limit.
struct Pickled {
    enum class Kind : std::uint8_t {
        None, // Also an integer of more than 64 bits.
        Flag, // `integer` is 0 or 1.
        Integer,
        Real,
        Text,
        Bytes, // In `text`.
        List,  // Or a tuple, or a set.
        Dict,
        Global, // A function or a class, of which `items` are the module and the name.
        Call,   // What Python would have made of `callee` and `arguments`. It may have `items`, `entries` and a state.
        External, // A persistent id, in `arguments`.
    };

    Kind kind = Kind::None;
    int64_t integer = 0;
    double real = 0;
    std::string text;
    std::vector<const Pickled*> items;
    std::vector<std::pair<const Pickled*, const Pickled*>> entries;
    const Pickled* callee = nullptr;
    const Pickled* arguments = nullptr;
    const Pickled* state = nullptr;

    // These give None, or an empty text, where there is no such part.
    const Pickled& item(size_t index) const;
    const Pickled& argument(size_t index) const;
    std::string_view module() const; // Of a global, or of the global that was called.
    std::string_view name() const;
};

// A Python pickle of protocol 2 to 5, read as data: nothing that it names is looked up or called.
class Pickle {
public:
    // Reads up to the end of the first pickle in `bytes`. `file` is for messages.
    Pickle(const StoredBytes& bytes, const fs::path& file);
    Pickle(const Pickle&) = delete;
    Pickle& operator=(const Pickle&) = delete;

    const Pickled& root() const { return *m_root; }
    const std::deque<Pickled>& values() const { return m_values; }
    uint64_t size() const { return m_size; } // In bytes.

private:
    std::deque<Pickled> m_values;
    const Pickled* m_root = nullptr;
    uint64_t m_size = 0;
};

} // namespace burnish
