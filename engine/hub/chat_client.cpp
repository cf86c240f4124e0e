#include "hub/chat_client.h"

#include "core/text.h"
#include "hub/http_client.h"

#include <QHostAddress>
#include <QRegularExpression>
#include <nlohmann/json.hpp>

namespace burnish {
namespace {

// People also paste the server's bare address, or the whole endpoint.
QUrl apiBaseOf(const std::string& address) {
    static const QRegularExpression endpoint("(/chat/completions)?/*$");
    QUrl url(QString::fromStdString(address).trimmed());
    if ((url.scheme() != "http" && url.scheme() != "https") || url.host().isEmpty())
        throw badInput("The server's address is not a URL that starts with http:// or https://.",
                       "Give it as in http://127.0.0.1:8080/v1.");
    if (!url.userInfo().isEmpty() || url.hasQuery() || url.hasFragment())
        throw badInput(
            "The server's address holds a password or a query, which would be shown and remembered.",
            concat("Give the address alone, and any key in ", chatKeyVariable, " or the window's Key field."));
    const QString path = url.path().remove(endpoint);
    url.setPath(url.path().size() <= 1 ? "/v1" : path);
    return url;
}

std::string textAt(const nlohmann::json& body, const char* path) {
    const nlohmann::json::json_pointer pointer(path);
    return body.contains(pointer) && body.at(pointer).is_string() ? body.at(pointer).get<std::string>() : "";
}

} // namespace

struct ChatClient::Response {
    int status = 0;      // 0 unless the whole answer came.
    std::string failure; // A clause, where it did not.
    bool timedOut = false;
    std::optional<double> retryAfterSeconds;
    nlohmann::json body;

    bool isWorthRetrying() const { return status == 0 || status == 408 || status == 429 || status / 100 == 5; }
    bool wasCut() const { return textAt(body, "/choices/0/finish_reason") == "length"; }
    std::string content() const {
        const std::string whole = textAt(body, "/choices/0/message/content");
        return whole.empty() ? textAt(body, "/choices/0/message/content/0/text") : whole;
    }
};

std::optional<std::string> remoteHostOf(const std::string& url) {
    const QString host = apiBaseOf(url).host();
    return host == "localhost" || QHostAddress(host).isLoopback() ? std::nullopt : std::optional(host.toStdString());
}

ChatClient::ChatClient(ChatServer server, std::string model, const CancelCheck& checkCancelled)
    : m_server(std::move(server)), m_model(std::move(model)) {
    m_server.url = apiBaseOf(m_server.url).toString().toStdString();
    m_server.key = std::string(trimmed(m_server.key));
    if (m_model.empty())
        m_model = onlyModel(checkCancelled);
}

// Throws where there is no server, or it refuses the key.
ChatClient::Response ChatClient::send(const std::string& path, const std::string& json,
                                      const CancelCheck& checkCancelled) const {
    constexpr qsizetype maxBytes = 10'000'000;
    HttpClient client({.url = QUrl(QString::fromStdString(m_server.url + path)),
                       .json = json,
                       .key = m_server.key,
                       .timeoutSeconds = m_server.timeoutSeconds,
                       .followsRedirects = false},
                      checkCancelled);
    QByteArray bytes;
    for (QByteArray more; bytes.size() < maxBytes && !(more = client.nextBytes()).isEmpty();)
        bytes += more;
    Response response{.status = client.status() == 200 && client.wasDisconnected() ? 0 : client.status(),
                      .failure = client.errorText(),
                      .timedOut = client.error() == QNetworkReply::OperationCanceledError,
                      .retryAfterSeconds = client.retryAfterSeconds(),
                      .body = nlohmann::json::parse(bytes.toStdString(), nullptr, false)};
    if (client.status() == 0 && !response.timedOut && client.error() != QNetworkReply::RemoteHostClosedError)
        throw failure(describe(response), "Start the server, and check its address.");
    if (response.status == 401 || (response.status == 403 && !json.empty()))
        throw badInput(describe(response),
                       concat("Give its key in ", chatKeyVariable, ", or in the window's Key field."));
    return response;
}

// Many servers hold one model, and ignore the name. So one that lists none is not refused.
std::string ChatClient::onlyModel(const CancelCheck& checkCancelled) const {
    constexpr size_t maxListed = 12;
    const nlohmann::json body = send("/models", "", checkCancelled).body;
    std::vector<std::string> names;
    for (const nlohmann::json& model : body.contains("data") ? body.at("data") : nlohmann::json())
        if (names.size() < maxListed)
            names.push_back(textAt(model, "/id"));
    if (names.size() > 1)
        throw badInput(concat(m_server.url, " has several models, such as ", join(names, ", "), "."),
                       "Name one that takes images, in the Name field or with --model.");
    return names.empty() ? "default" : names.front();
}

ChatClient::Response ChatClient::sendUntilAnswered(const std::string& json, const CancelCheck& checkCancelled) const {
    constexpr double maxPauseSeconds = 120;
    for (int retries = 0;; ++retries) {
        Response response = send("/chat/completions", json, checkCancelled);
        const bool isEmpty =
            response.body.contains("choices") && trimmed(response.content()).empty() && !response.wasCut();
        const int maxRetries = isEmpty || response.timedOut ? 1 : 3;
        const double pauseSeconds = response.retryAfterSeconds.value_or(std::ldexp(0.5, retries));
        if (!(isEmpty || response.isWorthRetrying()) || retries >= maxRetries + (response.status == 429 ? 3 : 0) ||
            pauseSeconds > maxPauseSeconds)
            return response;
        pauseFor(pauseSeconds, checkCancelled);
    }
}

// A server may quote the key in its message.
std::string ChatClient::describe(const Response& response) const {
    if (response.status == 0)
        return concat(m_server.url, " gave no answer: ", response.failure, ".");
    std::string message;
    for (const char* path : {"/error/message", "/error", "/message", "/detail"})
        message = message.empty() ? textAt(response.body, path) : message;
    const QString shown = QString::fromStdString(join(split(message, m_server.key), "[key]")).simplified().left(300);
    return concat(m_server.url, " answered ", response.status, response.status == 429 ? ", too many requests" : "",
                  shown.isEmpty() ? "" : concat(" (", shown.toStdString(), ")"), ".");
}

std::variant<ModelReply, Error> ChatClient::complete(const std::string& text, const std::string& png, int64_t maxTokens,
                                                     const CancelCheck& checkCancelled) {
    using nlohmann::json;
    constexpr int maxUnanswered = 3;
    constexpr int maxRefusedAtFirst = 8;
    const std::string imageUrl = "data:image/png;base64," + QByteArray::fromStdString(png).toBase64().toStdString();
    const json content =
        json::array({{{"type", "image_url"}, {"image_url", {{"url", imageUrl}}}}, {{"type", "text"}, {"text", text}}});
    const json request{{"model", m_model},
                       {"messages", json::array({{{"role", "user"}, {"content", content}}})},
                       {"max_tokens", maxTokens},
                       {"temperature", 0}};
    const Response response = sendUntilAnswered(compactJson(request), checkCancelled);

    m_unansweredInARow = response.isWorthRetrying() ? m_unansweredInARow + 1 : 0;
    const char* busyRemedy = response.timedOut ? "If the server is only slow, `burnish caption --timeout` waits longer."
                                               : "See the server's log, and check that its model takes images.";
    if (response.status == 429 || m_unansweredInARow == maxUnanswered)
        throw failure(describe(response), concat(response.status == 429 ? "Wait for its limit to pass." : busyRemedy,
                                                 " Start again to go on from here."));
    if (response.status / 100 == 3 || response.status == 404 || response.status == 405)
        throw badInput(describe(response), "Check the model's name, and the address, which usually ends in /v1.");
    if (response.status != 200 && !m_hasReplied && ++m_refusedAtFirst == maxRefusedAtFirst)
        throw failure(describe(response), busyRemedy);
    if (response.status != 200)
        return failure(describe(response), busyRemedy);
    if (!response.body.contains("choices"))
        throw badInput(concat(m_server.url, " did not answer with a chat completion."),
                       "Check the address, which usually ends in /v1.");
    m_hasReplied = true;
    return ModelReply{response.content(), response.wasCut()};
}

} // namespace burnish
