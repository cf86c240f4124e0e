#pragma once

#include <atomic>
#include <cstdio>
#include <ostream>
#include <string>

namespace burnish {

// Escapes control characters as JSON does, except tabs and line ends, so that a terminal obeys none of them.
std::string escapeControls(std::string_view text);

// While it lives, all that is written to `stream` passes through escapeControls on its way to `file`.
class EscapedStream final : public std::streambuf {
public:
    EscapedStream(std::ostream& stream, std::FILE* file)
        : m_stream(&stream), m_file(file), m_previousBuffer(stream.rdbuf(this)) {}
    ~EscapedStream() override { m_stream->rdbuf(m_previousBuffer); }
    EscapedStream(const EscapedStream&) = delete;
    EscapedStream& operator=(const EscapedStream&) = delete;

    // Flushes, and throws if anything has been lost.
    void requireWritten(const std::string& name);

protected:
    std::streamsize xsputn(const char* text, std::streamsize count) override;
    int_type overflow(int_type letter) override;
    int sync() override;

private:
    std::ostream* m_stream;
    std::FILE* m_file;
    std::streambuf* m_previousBuffer;
    std::atomic<int> m_errno = 0;
};

} // namespace burnish
