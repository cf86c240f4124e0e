#pragma once

#include "core/error.h"
#include "core/model_reply.h"
#include "hub/http_download.h"

#include <variant>

namespace burnish {

inline constexpr const char* chatKeyVariable = "BURNISH_CAPTION_KEY";

struct ChatServer {
    std::string url; // The base of its API, such as http://127.0.0.1:8080/v1.
    std::string key; // May be empty.
    int timeoutSeconds = 180;

    bool operator==(const ChatServer&) const = default;
};

// The address's host, unless that is this machine. Throws if it is no address, or holds a password or a key.
std::optional<std::string> remoteHostOf(const std::string& url);

// Chat completions, as OpenAI's API has them. It speaks only to the address given, and blocks as a download does.
class ChatClient {
public:
    // Without a `model`, it takes the only one that the server lists.
    ChatClient(ChatServer server, std::string model, const CancelCheck& checkCancelled);

    // Returns an error that concerns this image, and throws one that would befall the others too.
    std::variant<ModelReply, Error> complete(const std::string& text, const std::string& png, int64_t maxTokens,
                                             const CancelCheck& checkCancelled);

private:
    struct Response;

    Response send(const std::string& path, const std::string& json, const CancelCheck& checkCancelled) const;
    Response sendUntilAnswered(const std::string& json, const CancelCheck& checkCancelled) const;
    std::string onlyModel(const CancelCheck& checkCancelled) const;
    std::string describe(const Response& response) const;

    ChatServer m_server;
    std::string m_model;
    int m_unansweredInARow = 0; // These two count images.
    int m_refusedAtFirst = 0;
    bool m_hasReplied = false;
};

} // namespace burnish
