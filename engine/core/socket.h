#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace burnish {

// A TCP socket for short, length-prefixed messages. TCP keepalive breaks the connection within 20 s of the other
// machine vanishing, but never because its process is busy or suspended.
class Socket {
public:
    enum class Reach : std::uint8_t { ThisMachine, Network };

    // Port 0 is any free one.
    static Socket listen(Reach reach, uint16_t port);
    // Empty if the connection fails. Throws if the host cannot be resolved.
    static std::optional<Socket> connect(const std::string& host, uint16_t port);
    // poll(): the indices of the sockets that are readable or broken.
    static std::vector<size_t> waitReadable(std::span<const Socket> sockets, std::chrono::milliseconds timeout);

    Socket(Socket&& other) noexcept : m_descriptor(other.release()) {}
    Socket& operator=(Socket&& other) noexcept;
    ~Socket();

    std::optional<Socket> accept() const;
    // A failure shows at the next receive().
    void send(std::string_view message) const;
    // Empty if the connection has broken, or after a timeout of 5 s.
    std::optional<std::string> receive() const;

    // The local endpoint.
    std::string address() const;
    uint16_t port() const;
    int release() { return std::exchange(m_descriptor, -1); }

private:
    explicit Socket(int descriptor);

    int m_descriptor;
};

// Makes no DNS query.
bool isLoopback(std::string_view host);
std::string hostName();

} // namespace burnish
