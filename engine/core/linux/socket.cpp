#include "core/socket.h"

#include "core/binary_packer.h"
#include "core/error.h"
#include "core/text.h"

#include <array>
#include <memory>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <unistd.h>

namespace burnish {
namespace {

constexpr size_t maxMessageBytes = 1UL << 20U;

using Addresses = std::unique_ptr<addrinfo, decltype(&freeaddrinfo)>;

Addresses resolve(const std::string& host, uint16_t port) {
    const addrinfo hints{.ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    if (const int status = getaddrinfo(host.c_str(), toText(port).c_str(), &hints, &found); status != 0)
        throw badInput(concat("The address of `", host, "` cannot be found: ", gai_strerror(status), "."),
                       "Set MASTER_ADDR to the name or address of the machine that has rank 0.");
    return {found, freeaddrinfo};
}

template <class Value>
void setOption(int descriptor, int level, int option, const Value& value) {
    setsockopt(descriptor, level, option, &value, sizeof value);
}

bool readAll(int descriptor, std::string& bytes) {
    for (size_t done = 0; done < bytes.size();) {
        const ssize_t count = recv(descriptor, bytes.data() + done, bytes.size() - done, 0);
        if (count == 0 || (count < 0 && errno != EINTR))
            return false;
        done += std::max<ssize_t>(count, 0);
    }
    return true;
}

std::pair<std::string, std::string> addressAndPort(int descriptor) {
    sockaddr_storage storage{};
    socklen_t size = sizeof storage;
    auto* address = reinterpret_cast<sockaddr*>(&storage);
    std::array<char, NI_MAXHOST> host{};
    std::array<char, NI_MAXSERV> port{};
    getsockname(descriptor, address, &size);
    getnameinfo(address, size, host.data(), host.size(), port.data(), port.size(), NI_NUMERICHOST | NI_NUMERICSERV);
    return {host.data(), port.data()};
}

} // namespace

Socket::Socket(int descriptor) : m_descriptor(descriptor) {
    constexpr timeval timeout{.tv_sec = 5};
    setOption(descriptor, SOL_SOCKET, SO_RCVTIMEO, timeout);
    setOption(descriptor, SOL_SOCKET, SO_SNDTIMEO, timeout);
    setOption(descriptor, SOL_SOCKET, SO_KEEPALIVE, 1);
    setOption(descriptor, IPPROTO_TCP, TCP_KEEPIDLE, 2);
    setOption(descriptor, IPPROTO_TCP, TCP_KEEPINTVL, 2);
    setOption(descriptor, IPPROTO_TCP, TCP_KEEPCNT, 8);
    setOption(descriptor, IPPROTO_TCP, TCP_USER_TIMEOUT, 18'000);
}

Socket& Socket::operator=(Socket&& other) noexcept {
    std::swap(m_descriptor, other.m_descriptor);
    return *this;
}

Socket::~Socket() {
    if (m_descriptor >= 0)
        close(m_descriptor);
}

Socket Socket::listen(Reach reach, uint16_t port) {
    int cause = 0;
    for (const char* host : reach == Reach::Network ? std::vector{"::", "0.0.0.0"} : std::vector{"127.0.0.1"}) {
        const Addresses address = resolve(host, port);
        Socket socket(::socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
        setOption(socket.m_descriptor, SOL_SOCKET, SO_REUSEADDR, 1);
        setOption(socket.m_descriptor, IPPROTO_IPV6, IPV6_V6ONLY, 0);
        if (bind(socket.m_descriptor, address->ai_addr, address->ai_addrlen) == 0 &&
            ::listen(socket.m_descriptor, SOMAXCONN) == 0)
            return socket;
        cause = errno;
    }
    throw failure(concat("Cannot listen for the other workers", port == 0 ? "" : concat(" on port ", port), ": ",
                         std::generic_category().message(cause), "."),
                  port == 0 ? "Check that the loopback interface is up." : "Set MASTER_PORT to a free port.");
}

std::optional<Socket> Socket::connect(const std::string& host, uint16_t port) {
    const Addresses addresses = resolve(host, port);
    for (const addrinfo* address = addresses.get(); address != nullptr; address = address->ai_next) {
        Socket socket(::socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
        if (::connect(socket.m_descriptor, address->ai_addr, address->ai_addrlen) == 0)
            return socket;
    }
    return std::nullopt;
}

std::vector<size_t> Socket::waitReadable(std::span<const Socket> sockets, std::chrono::milliseconds timeout) {
    std::vector<pollfd> polled;
    for (const Socket& socket : sockets)
        polled.push_back({socket.m_descriptor, POLLIN, 0});
    poll(polled.data(), polled.size(), static_cast<int>(timeout.count()));
    std::vector<size_t> ready;
    for (size_t index = 0; index < polled.size(); ++index)
        if (polled[index].revents != 0)
            ready.push_back(index);
    return ready;
}

std::optional<Socket> Socket::accept() const {
    const int descriptor = accept4(m_descriptor, nullptr, nullptr, SOCK_CLOEXEC);
    return descriptor < 0 ? std::nullopt : std::optional(Socket(descriptor));
}

void Socket::send(std::string_view message) const {
    const std::string bytes = Packer().add(message).bytes();
    ::send(m_descriptor, bytes.data(), bytes.size(), MSG_NOSIGNAL);
}

std::optional<std::string> Socket::receive() const {
    std::string header(sizeof(size_t), '\0');
    if (!readAll(m_descriptor, header))
        return std::nullopt;
    const auto size = Unpacker(header).take<size_t>();
    if (size > maxMessageBytes)
        return std::nullopt;
    std::string message(size, '\0');
    return readAll(m_descriptor, message) ? std::optional(message) : std::nullopt;
}

std::string Socket::address() const {
    constexpr std::string_view mapped = "::ffff:"; // IPv4-mapped, on a dual-stack socket.
    const std::string address = addressAndPort(m_descriptor).first;
    return address.substr(address.starts_with(mapped) ? mapped.size() : 0);
}

uint16_t Socket::port() const {
    return static_cast<uint16_t>(std::stoi(addressAndPort(m_descriptor).second));
}

bool isLoopback(std::string_view host) {
    return host.starts_with("127.") || host == "::1" || host == "localhost";
}

std::string hostName() {
    std::array<char, 256> name{};
    gethostname(name.data(), name.size() - 1);
    return name.data();
}

} // namespace burnish
