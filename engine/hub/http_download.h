#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>

// Downloads that block, on any thread of a program that has a QCoreApplication. Its event loop need not be running.
// They resume after a dropped connection, and back off from a busy server.
namespace burnish {

// Called several times a second, even while nothing arrives. It may throw to cancel.
using CancelCheck = std::function<void()>;
inline constexpr std::chrono::milliseconds cancelCheckInterval{100};
void pauseFor(double seconds, const CancelCheck& checkCancelled);

// The caller turns it into an Error. what() is a clause, such as "the connection was cut".
struct DownloadFailure : std::runtime_error {
    explicit DownloadFailure(const std::string& cause, int hubStatus = 0, std::string hubCode = {})
        : std::runtime_error(cause), status(hubStatus), code(std::move(hubCode)) {}

    int status;       // The HTTP status if the hub itself refused, and otherwise 0.
    std::string code; // Its X-Error-Code.
};

// The offset goes back to 0 when a server ignores the range.
using Receiver = std::function<void(uint64_t offset, std::string_view bytes)>;

// The bytes from `begin` up to `end`, which the file must reach.
void downloadRange(const std::string& url, uint64_t begin, uint64_t end, const Receiver& receive,
                   const CancelCheck& checkCancelled);

struct TextPage {
    std::string text;
    std::string nextUrl; // Empty on the last page.
};

TextPage downloadText(const std::string& url, const CancelCheck& checkCancelled);
// Empty if the server does not send it.
std::string downloadHeader(const std::string& url, const std::string& name, const CancelCheck& checkCancelled);

// The URL without any password, for messages.
std::string redactedUrl(const std::string& url);

} // namespace burnish
