#pragma once

#include <arpa/inet.h>
#include <array>
#include <atomic>
#include <deque>
#include <list>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdexcept>
#include <string>
#include <thread>
#include <unistd.h>

namespace burnish::testing {

// A TCP socket on a free port of the loopback address, or one that is connected to a port there.
class LoopbackSocket {
public:
    explicit LoopbackSocket(int descriptor = ::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0))
        : m_descriptor(descriptor) {
        const int on = 1;
        ::setsockopt(m_descriptor, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    }
    ~LoopbackSocket() { ::close(m_descriptor); }
    LoopbackSocket(const LoopbackSocket&) = delete;
    LoopbackSocket& operator=(const LoopbackSocket&) = delete;

    // Returns the port.
    uint16_t listen() const {
        sockaddr_in address = addressOf(0);
        socklen_t length = sizeof address;
        auto* any = reinterpret_cast<sockaddr*>(&address);
        if (::bind(m_descriptor, any, length) != 0 || ::listen(m_descriptor, 16) != 0 ||
            ::getsockname(m_descriptor, any, &length) != 0)
            throw std::runtime_error("cannot listen on the loopback address");
        return ntohs(address.sin_port);
    }

    bool connect(uint16_t port) const {
        const sockaddr_in address = addressOf(port);
        return ::connect(m_descriptor, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
    }

    bool isReadable() const {
        pollfd watched{m_descriptor, POLLIN, 0};
        return ::poll(&watched, 1, 0) > 0;
    }

    int descriptor() const { return m_descriptor; }

private:
    static sockaddr_in addressOf(uint16_t port) {
        return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    }

    int m_descriptor;
};

// Relays one loopback port to another, as a network that is slow and that fails.
class SlowLink {
public:
    explicit SlowLink(uint16_t target) : m_target(target) {}

    uint16_t port() const { return m_port; }

    std::atomic<int> delayMilliseconds = 0; // Each way.
    std::atomic<bool> isDown = false;
    std::atomic<bool> isStalled = false; // Connections stay open, and nothing arrives.
    std::atomic<int64_t> bytesUp = 0;    // To the target.
    std::atomic<int64_t> bytesDown = 0;
    // Every connection is cut, once, when the count passes this.
    std::atomic<int64_t> cutAtBytesUp = INT64_MAX;
    std::atomic<int64_t> cutAtBytesDown = INT64_MAX;

private:
    using Clock = std::chrono::steady_clock;
    using Packets = std::deque<std::pair<Clock::time_point, std::string>>; // An empty one closes.

    struct Relay {
        explicit Relay(int accepted) : client(accepted) {}

        LoopbackSocket client;
        LoopbackSocket server;
        Packets up;
        Packets down;
    };

    // False once the stream has ended.
    bool pump(const LoopbackSocket& from, const LoopbackSocket& to, Packets& packets,
              std::atomic<int64_t>& count) const {
        if (std::array<char, 1U << 16U> bytes{}; from.isReadable())
            packets.emplace_back(
                Clock::now() + std::chrono::milliseconds(delayMilliseconds),
                std::string(bytes.data(), std::max<ssize_t>(0, ::read(from.descriptor(), bytes.data(), bytes.size()))));
        for (; !isStalled && !packets.empty() && packets.front().first <= Clock::now(); packets.pop_front()) {
            const std::string& packet = packets.front().second;
            if (::send(to.descriptor(), packet.data(), packet.size(), MSG_NOSIGNAL) <= 0)
                return false;
            count += std::ssize(packet);
        }
        return true;
    }

    void serve(const std::stop_token& stop) {
        std::list<Relay> relays;
        while (!stop.stop_requested()) {
            const int64_t before = bytesUp + bytesDown;
            if (m_listener.isReadable() &&
                !relays.emplace_back(::accept4(m_listener.descriptor(), nullptr, nullptr, SOCK_CLOEXEC))
                     .server.connect(m_target))
                relays.pop_back();
            const auto isDue = [](int64_t count, std::atomic<int64_t>& limit) {
                return count > limit && limit.exchange(INT64_MAX) >= 0;
            };
            if (isDown || isDue(bytesUp, cutAtBytesUp) || isDue(bytesDown, cutAtBytesDown))
                relays.clear();
            relays.remove_if([this](Relay& each) {
                return !pump(each.client, each.server, each.up, bytesUp) ||
                       !pump(each.server, each.client, each.down, bytesDown);
            });
            if (bytesUp + bytesDown == before)
                std::this_thread::sleep_for(std::chrono::milliseconds(1));
        }
    }

    uint16_t m_target;
    LoopbackSocket m_listener;
    uint16_t m_port = m_listener.listen();
    std::jthread m_thread{[this](const std::stop_token& stop) { serve(stop); }};
};

} // namespace burnish::testing
