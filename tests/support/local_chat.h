#pragma once

#include "support/local_server.h"
#include "support/support.h"

#include <nlohmann/json.hpp>

namespace burnish::testing {

// A tiny random model, or a file beside them, from tests/reference/make_captioner_golden.py.
inline fs::path captionerGolden(const std::string& name) {
    return testsFolder() / "golden/captioners" / name;
}

// A mock of an OpenAI-compatible server.
class LocalChat {
public:
    // Answers the POST of this number, from 0. It runs on the server's thread.
    using Script = std::function<ServerReply(int post)>;

    static ServerReply says(const std::string& text, const char* finishReason = "stop") {
        const nlohmann::json choice{{"message", {{"content", text}}}, {"finish_reason", finishReason}};
        return {.body = nlohmann::json{{"choices", {choice}}}.dump()};
    }
    static ServerReply numbered(int post) { return says(concat("The image shows thing ", post, ".")); }
    static ServerReply stalls() { return {.body = "{}", .bytesSent = 0, .stalls = true}; }

    explicit LocalChat(Script script = numbered, const std::string& models = R"([{"id": "only"}])")
        : m_server([script = std::move(script), models, post = 0](const ServerRequest& request) mutable {
              return request.method == "GET" ? ServerReply{.body = concat(R"({"data": )", models, "}")}
                                             : script(post++);
          }) {}

    QString url() const { return toQString(m_server.url() + "/v1"); }
    std::vector<ServerRequest> posts() const { return m_server.requests("/v1/chat/completions", "POST"); }
    nlohmann::json body(size_t post) const { return nlohmann::json::parse(posts().at(post).body); }
    std::string instruction(size_t post) const { return body(post)["messages"][0]["content"][1]["text"]; }

private:
    LocalServer m_server;
};

} // namespace burnish::testing
