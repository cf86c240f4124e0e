#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

// Binary serialisation for caches and worker messages. The bytes are not portable between builds.
namespace burnish {

template <class Value>
concept Packable = std::has_unique_object_representations_v<Value> && !std::is_convertible_v<Value, std::string_view>;

class Packer {
public:
    template <Packable Value>
    Packer& add(const Value& value) {
        m_bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
        return *this;
    }

    Packer& add(std::string_view text) {
        add(text.size()).m_bytes += text;
        return *this;
    }

    const std::string& bytes() const { return m_bytes; }

private:
    std::string m_bytes;
};

class Unpacker {
public:
    explicit Unpacker(std::string_view bytes) : m_rest(bytes) {}

    bool isDone() const { return m_rest.empty(); }

    template <Packable Value>
    Value take() {
        Value value{};
        takeBytes(sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
        return value;
    }

    std::string_view takeText() { return takeBytes(take<size_t>()); }

private:
    std::string_view takeBytes(size_t count) {
        if (count > m_rest.size())
            throw std::logic_error("more is unpacked than was packed");
        const std::string_view bytes = m_rest.substr(0, count);
        m_rest.remove_prefix(count);
        return bytes;
    }

    std::string_view m_rest;
};

} // namespace burnish
