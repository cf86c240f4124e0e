#pragma once

#include "core/text.h"

#include <arpa/inet.h>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <poll.h>
#include <span>
#include <thread>
#include <unistd.h>

namespace burnish::testing {

struct ServerRequest {
    std::string method;
    std::string path;                           // With its query.
    std::map<std::string, std::string> headers; // By their names in lower case.
    std::string body;

    std::string header(const std::string& name) const { return headers.contains(name) ? headers.at(name) : ""; }
};

struct ServerReply {
    int status = 200;
    std::map<std::string, std::string> headers;
    std::string body;
    size_t bytesSent = std::string::npos; // Of the body, before the connection is cut.
    bool stalls = false;                  // It is then left open, until the client goes.
};

// HTTP on the loopback address, one connection at a time, on a thread of its own.
class LocalServer {
public:
    using Answer = std::function<ServerReply(const ServerRequest&)>;

    explicit LocalServer(Answer answer) : m_answer(std::move(answer)) {
        sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
        socklen_t length = sizeof address;
        auto* any = reinterpret_cast<sockaddr*>(&address);
        if (::bind(m_socket, any, length) != 0 || ::listen(m_socket, 8) != 0 ||
            ::getsockname(m_socket, any, &length) != 0)
            throw std::runtime_error("cannot listen on the loopback address");
        m_url = concat("http://127.0.0.1:", ntohs(address.sin_port));
        m_thread = std::jthread([this](const std::stop_token& stop) { listen(stop); });
    }
    ~LocalServer() {
        m_thread = {};
        ::close(m_socket);
    }
    LocalServer(const LocalServer&) = delete;
    LocalServer& operator=(const LocalServer&) = delete;

    const std::string& url() const { return m_url; }

    // Those so far whose paths hold `part`.
    std::vector<ServerRequest> requests(std::string_view part = {}, std::string_view method = "GET") const {
        const std::scoped_lock lock(m_mutex);
        std::vector<ServerRequest> found = m_requests;
        std::erase_if(found, [&](const ServerRequest& each) {
            return each.method != method || each.path.find(part) == std::string::npos;
        });
        return found;
    }

private:
    static bool awaitInput(int socket, const std::stop_token& stop) {
        pollfd wanted{.fd = socket, .events = POLLIN};
        while (!stop.stop_requested())
            if (::poll(&wanted, 1, 20) > 0)
                return true;
        return false;
    }

    static std::optional<ServerRequest> receive(int client, const std::stop_token& stop) {
        std::string head;
        for (char letter = 0; !head.ends_with("\r\n\r\n"); head += letter)
            if (!awaitInput(client, stop) || ::read(client, &letter, 1) != 1)
                return std::nullopt;
        ServerRequest request{split(head, ' ').at(0), split(head, ' ').at(1)};
        for (const std::string& line : split(head, '\n'))
            if (const size_t colon = line.find(": "); colon != std::string::npos)
                request.headers[asciiLower(line.substr(0, colon))] = trimmed(line.substr(colon + 1));
        request.body.resize(std::strtoul(request.header("content-length").c_str(), nullptr, 10));
        for (std::span<char> rest = request.body; !rest.empty();) {
            const ssize_t count = awaitInput(client, stop) ? ::read(client, rest.data(), rest.size()) : 0;
            if (count <= 0)
                return std::nullopt;
            rest = rest.subspan(count);
        }
        return request;
    }

    void listen(const std::stop_token& stop) {
        while (awaitInput(m_socket, stop)) {
            const int client = ::accept4(m_socket, nullptr, nullptr, SOCK_CLOEXEC);
            if (const std::optional<ServerRequest> request = receive(client, stop))
                serve(client, *request, stop);
            ::close(client);
        }
    }

    void serve(int client, const ServerRequest& request, const std::stop_token& stop) {
        {
            const std::scoped_lock lock(m_mutex);
            m_requests.push_back(request);
        }
        const ServerReply reply = m_answer(request);
        std::string text =
            concat("HTTP/1.1 ", reply.status, " -\r\nConnection: close\r\nContent-Length: ", reply.body.size(), "\r\n");
        for (const auto& [name, value] : reply.headers)
            text += concat(name, ": ", value, "\r\n");
        text += "\r\n" + reply.body.substr(0, request.method == "HEAD" ? 0 : reply.bytesSent);
        ::send(client, text.data(), text.size(), MSG_NOSIGNAL);
        if (reply.stalls)
            awaitInput(client, stop);
        else if (reply.bytesSent < reply.body.size()) // Qt may drop what comes together with the cut.
            std::this_thread::sleep_for(std::chrono::milliseconds(100));
    }

    Answer m_answer;
    int m_socket = ::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    std::string m_url;
    mutable std::mutex m_mutex;
    std::vector<ServerRequest> m_requests;
    std::jthread m_thread;
};

} // namespace burnish::testing
