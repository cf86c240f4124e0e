#pragma once

#include "formats/stored_tensor.h"

#include <deque>

namespace burnish {

// The opcodes of protocols 2 to 5, under their names in pickletools.
enum class Opcode : std::uint8_t {
    Mark = '(',
    EmptyTuple = ')',
    Stop = '.',
    Pop = '0',
    PopMark = '1',
    BinBytes = 'B',
    ShortBinBytes = 'C',
    BinFloat = 'G',
    BinInt = 'J',
    BinInt1 = 'K',
    BinInt2 = 'M',
    None = 'N',
    BinPersId = 'Q',
    Reduce = 'R',
    BinString = 'T',
    ShortBinString = 'U',
    BinUnicode = 'X',
    EmptyList = ']',
    Append = 'a',
    Build = 'b',
    Global = 'c',
    Appends = 'e',
    BinGet = 'h',
    LongBinGet = 'j',
    BinPut = 'q',
    LongBinPut = 'r',
    SetItem = 's',
    Tuple = 't',
    SetItems = 'u',
    EmptyDict = '}',
    Proto = 0x80,
    NewObj = 0x81,
    Tuple1 = 0x85,
    Tuple2 = 0x86,
    Tuple3 = 0x87,
    NewTrue = 0x88,
    NewFalse = 0x89,
    Long1 = 0x8A,
    Long4 = 0x8B,
    ShortBinUnicode = 0x8C,
    BinUnicode8 = 0x8D,
    BinBytes8 = 0x8E,
    EmptySet = 0x8F,
    AddItems = 0x90,
    FrozenSet = 0x91,
    NewObjEx = 0x92,
    StackGlobal = 0x93,
    Memoize = 0x94,
    Frame = 0x95,
    ByteArray8 = 0x96,
};

// One value of a pickle. Values may be shared and may form cycles, so a traversal needs a limit.
struct PickleValue {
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
    std::vector<const PickleValue*> items;
    std::vector<std::pair<const PickleValue*, const PickleValue*>> entries;
    const PickleValue* callee = nullptr;
    const PickleValue* arguments = nullptr;
    const PickleValue* state = nullptr;

    // These give None, or an empty text, where there is no such part.
    const PickleValue& item(size_t index) const;
    const PickleValue& argument(size_t index) const;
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

    const PickleValue& root() const { return *m_root; }
    const std::deque<PickleValue>& values() const { return m_values; }
    uint64_t size() const { return m_size; } // In bytes.

private:
    std::deque<PickleValue> m_values;
    const PickleValue* m_root = nullptr;
    uint64_t m_size = 0;
};

} // namespace burnish
