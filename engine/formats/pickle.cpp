#include "formats/pickle.h"

#include "core/error.h"
#include "core/text.h"

#include <bit>

namespace burnish {
namespace {

using Kind = PickleValue::Kind;

constexpr uint64_t maxBytes = 100'000'000;
constexpr int64_t maxOpcodes = 4'000'000; // A tensor takes about 35.

const PickleValue& none() {
    static const PickleValue value;
    return value;
}

const PickleValue& globalOf(const PickleValue& value) {
    const PickleValue& named = value.kind == Kind::Call ? *value.callee : value;
    return named.kind == Kind::Global ? named : none();
}

// The stack machine of Python's pickle module.
class Parser {
public:
    Parser(const StoredBytes& bytes, const fs::path& file, std::deque<PickleValue>& values)
        : m_bytes(bytes), m_file(file), m_values(values) {}

    const PickleValue* parse() {
        for (int64_t count = 0; count < maxOpcodes; ++count) {
            const auto opcode = static_cast<Opcode>(readUnsigned(1));
            if (opcode == Opcode::Stop)
                return pop();
            if (!addLeaf(opcode) && !addCompound(opcode) && !rearrange(opcode))
                throw damaged(concat("has the unknown opcode ", static_cast<int>(opcode), " at byte ", m_position - 1));
        }
        throw tooLarge(counted(maxOpcodes, "opcode"));
    }

    uint64_t position() const { return m_position; }

private:
    Error damaged(const std::string& cause) const { return damagedFile(m_file, "torch.save", "its pickle " + cause); }

    Error malformed() const { return damaged(concat("is malformed at byte ", m_position)); }

    Error tooLarge(const std::string& limit) const {
        return badInput(concat(m_file, " has a pickle that is over the limit of ", limit, "."),
                        "Save the model's `state_dict()` by itself.");
    }

    // Valid until the next call.
    std::string_view readBytes(uint64_t count) {
        if (count > m_bytes.size - m_position)
            throw damaged("is cut short");
        if (count > maxBytes - m_position)
            throw tooLarge("100 MB");
        if (const size_t held = m_buffer.size(); m_position + count > held) {
            m_buffer.resize(std::min({2 * (m_position + count) + 4096, m_bytes.size, maxBytes}));
            m_bytes.read(held, std::span(m_buffer).subspan(held));
        }
        m_position += count;
        return std::string_view(m_buffer).substr(m_position - count, count);
    }

    uint64_t readUnsigned(size_t width) {
        uint64_t number = 0;
        readBytes(width).copy(reinterpret_cast<char*>(&number), sizeof number);
        return number;
    }

    PickleValue& push(Kind kind) {
        m_stack.push_back(&m_values.emplace_back(PickleValue{kind}));
        return m_values.back();
    }

    PickleValue* top() const {
        if (m_stack.size() <= (m_marks.empty() ? 0 : m_marks.back()))
            throw malformed();
        return m_stack.back();
    }

    PickleValue* pop() {
        PickleValue* value = top();
        m_stack.pop_back();
        return value;
    }

    std::vector<const PickleValue*> popSeveral(size_t count) {
        std::vector<const PickleValue*> values(count);
        while (count > 0)
            values[--count] = pop();
        return values;
    }

    std::vector<const PickleValue*> popToMark() {
        if (m_marks.empty())
            throw malformed();
        std::vector<const PickleValue*> values = popSeveral(m_stack.size() - m_marks.back());
        m_marks.pop_back();
        return values;
    }

    void pushInteger(Kind kind, uint64_t bits) { push(kind).integer = static_cast<int64_t>(bits); }

    void pushSigned(uint64_t width) {
        const uint64_t bits = readUnsigned(width);
        const bool isNegative = width > 0 && width < 8 && bits >> (8 * width - 1) != 0;
        pushInteger(width > 8 ? Kind::None : Kind::Integer, isNegative ? bits | UINT64_MAX << (8 * width) : bits);
    }

    void pushCounted(Kind kind, size_t countWidth) { push(kind).text = readBytes(readUnsigned(countWidth)); }

    void pushLine() {
        std::string& text = push(Kind::Text).text;
        for (char letter = readBytes(1)[0]; letter != '\n'; letter = readBytes(1)[0])
            text += letter;
    }

    void pushItems(Kind kind, std::vector<const PickleValue*> items) { push(kind).items = std::move(items); }

    void pushCall() {
        const std::vector<const PickleValue*> parts = popSeveral(2);
        PickleValue& call = push(Kind::Call);
        call.callee = parts[0];
        call.arguments = parts[1];
    }

    void pushExternal() {
        const PickleValue* id = pop();
        push(Kind::External).arguments = id;
    }

    void pushFromMemo(uint64_t index) {
        const auto found = m_memo.find(index);
        if (found == m_memo.end())
            throw malformed();
        m_stack.push_back(found->second);
    }

    PickleValue& receiver(Kind kind) const {
        if (top()->kind != kind && top()->kind != Kind::Call)
            throw malformed();
        return *top();
    }

    void append(const std::vector<const PickleValue*>& items) {
        std::ranges::copy(items, std::back_inserter(receiver(Kind::List).items));
    }

    void assign(const std::vector<const PickleValue*>& keysAndValues) {
        if (keysAndValues.size() % 2 != 0)
            throw malformed();
        for (size_t index = 0; index < keysAndValues.size(); index += 2)
            receiver(Kind::Dict).entries.emplace_back(keysAndValues[index], keysAndValues[index + 1]);
    }

    void build(const PickleValue* state) { receiver(Kind::Call).state = state; }

    // Each returns false for an opcode that it does not handle.
    bool addLeaf(Opcode opcode);
    bool addCompound(Opcode opcode);
    bool rearrange(Opcode opcode);

    const StoredBytes& m_bytes;
    const fs::path& m_file;
    std::deque<PickleValue>& m_values;
    std::string m_buffer;
    uint64_t m_position = 0;
    std::vector<PickleValue*> m_stack;
    std::vector<size_t> m_marks;
    std::map<uint64_t, PickleValue*> m_memo;
};

// clang-format off
bool Parser::addLeaf(Opcode opcode) {
    using enum Opcode;
    switch (opcode) {
    case None:            push(Kind::None); break;
    case NewFalse:        pushInteger(Kind::Flag, 0); break;
    case NewTrue:         pushInteger(Kind::Flag, 1); break;
    case BinInt1:         pushInteger(Kind::Integer, readUnsigned(1)); break;
    case BinInt2:         pushInteger(Kind::Integer, readUnsigned(2)); break;
    case BinInt:          pushSigned(4); break;
    case Long1:           pushSigned(readUnsigned(1)); break;
    case Long4:           pushSigned(readUnsigned(4)); break;
    case BinFloat:        push(Kind::Real).real = std::bit_cast<double>(__builtin_bswap64(readUnsigned(8))); break;
    case ShortBinString:
    case ShortBinUnicode: pushCounted(Kind::Text, 1); break;
    case BinString:
    case BinUnicode:      pushCounted(Kind::Text, 4); break;
    case BinUnicode8:     pushCounted(Kind::Text, 8); break;
    case ShortBinBytes:   pushCounted(Kind::Bytes, 1); break;
    case BinBytes:        pushCounted(Kind::Bytes, 4); break;
    case BinBytes8:
    case ByteArray8:      pushCounted(Kind::Bytes, 8); break;
    default:              return false;
    }
    return true;
}

bool Parser::addCompound(Opcode opcode) {
    using enum Opcode;
    switch (opcode) {
    case EmptyDict:   push(Kind::Dict); break;
    case EmptyList:
    case EmptySet:
    case EmptyTuple:  push(Kind::List); break;
    case Tuple1:      pushItems(Kind::List, popSeveral(1)); break;
    case Tuple2:      pushItems(Kind::List, popSeveral(2)); break;
    case Tuple3:      pushItems(Kind::List, popSeveral(3)); break;
    case FrozenSet:
    case Tuple:       pushItems(Kind::List, popToMark()); break;
    case Append:      append(popSeveral(1)); break;
    case AddItems:
    case Appends:     append(popToMark()); break;
    case SetItem:     assign(popSeveral(2)); break;
    case SetItems:    assign(popToMark()); break;
    case Global:      pushLine(); pushLine(); [[fallthrough]];
    case StackGlobal: pushItems(Kind::Global, popSeveral(2)); break;
    case NewObjEx:    pop(); [[fallthrough]];
    case NewObj:
    case Reduce:      pushCall(); break;
    case Build:       build(pop()); break;
    case BinPersId:   pushExternal(); break;
    default:          return false;
    }
    return true;
}

bool Parser::rearrange(Opcode opcode) {
    using enum Opcode;
    switch (opcode) {
    case Proto:      readBytes(1); break;
    case Frame:      readBytes(8); break;
    case Mark:       m_marks.push_back(m_stack.size()); break;
    case Pop:        pop(); break;
    case PopMark:    popToMark(); break;
    case BinPut:     m_memo[readUnsigned(1)] = top(); break;
    case LongBinPut: m_memo[readUnsigned(4)] = top(); break;
    case Memoize:    m_memo[m_memo.size()] = top(); break;
    case BinGet:     pushFromMemo(readUnsigned(1)); break;
    case LongBinGet: pushFromMemo(readUnsigned(4)); break;
    default:         return false;
    }
    return true;
}
// clang-format on

} // namespace

const PickleValue& PickleValue::item(size_t index) const {
    return index < items.size() ? *items[index] : none();
}

const PickleValue& PickleValue::argument(size_t index) const {
    return arguments != nullptr ? arguments->item(index) : none();
}

std::string_view PickleValue::module() const {
    return globalOf(*this).item(0).text;
}

std::string_view PickleValue::name() const {
    return globalOf(*this).item(1).text;
}

Pickle::Pickle(const StoredBytes& bytes, const fs::path& file) {
    Parser parser(bytes, file, m_values);
    m_root = parser.parse();
    m_size = parser.position();
}

} // namespace burnish
