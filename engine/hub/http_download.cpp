#include "hub/http_download.h"

#include "core/stopwatch.h"
#include "core/text.h"
#include "hub/http_client.h"
#include "hub/hub_environment.h"

#include <QCoreApplication>
#include <QRegularExpression>
#include <thread>

namespace burnish {
namespace {

constexpr int maxRetries = 6; // Consecutive retries with no new bytes.
constexpr double firstPauseSeconds = 0.25;
constexpr double maxPauseSeconds = 301; // The hub counts requests in windows of five minutes.
constexpr uint64_t maxTextBytes = 100UL << 20U;

struct RetryableFailure {
    DownloadFailure failure;
    std::optional<double> pauseSeconds; // From Retry-After or RateLimit.
};

// Reads a successful response.
using Reader = std::function<std::optional<RetryableFailure>(HttpClient&)>;

QUrl toUrl(const std::string& url) {
    return {QString::fromStdString(url)};
}

RetryableFailure httpErrorOf(const HttpClient& client) {
    const int status = client.status();
    const std::string cause = concat("the server answered ", status, status == 429 ? ", too many requests" : "");
    if (status != 429 && status / 100 != 5)
        throw DownloadFailure(cause, client.isFromHub() ? status : 0, client.header("X-Error-Code"));
    return {DownloadFailure(cause, status), client.retryAfterSeconds()};
}

class Transfer {
public:
    explicit Transfer(HttpRequest request, uint64_t begin = 0, std::optional<uint64_t> end = {})
        : m_request(std::move(request)), m_offset(begin), m_end(end) {}

    void run(const Reader& read, const CancelCheck& checkCancelled) {
        if (QCoreApplication::instance() == nullptr)
            throw std::logic_error("a download needs a QCoreApplication");
        if (isHubOffline() && isHub(m_request.url))
            throw DownloadFailure("HF_HUB_OFFLINE is set");
        uint64_t furthest = m_offset;
        int retries = 0;
        while (const std::optional<RetryableFailure> retryable = attempt(read, checkCancelled)) {
            retries = m_offset > furthest ? 0 : retries;
            furthest = std::max(furthest, m_offset);
            const double seconds = retryable->pauseSeconds.value_or(std::ldexp(firstPauseSeconds, retries));
            if (++retries > maxRetries || seconds > maxPauseSeconds)
                throw DownloadFailure(retryable->failure);
            pauseFor(seconds, checkCancelled);
        }
    }

    std::optional<RetryableFailure> readBody(HttpClient& client, const Receiver& receive) {
        if (client.status() == 200)
            m_offset = 0;
        else if (!client.header("Content-Range").starts_with(concat("bytes ", m_offset, "-")))
            throw DownloadFailure("the server sent something other than was asked for");
        for (QByteArray bytes = client.nextBytes(); !bytes.isEmpty(); bytes = client.nextBytes()) {
            const size_t count = std::min<uint64_t>(bytes.size(), m_end.value_or(UINT64_MAX) - m_offset);
            receive(m_offset, {bytes.constData(), count});
            m_offset += count;
            if (m_offset == m_end)
                return std::nullopt;
        }
        if (client.wasDisconnected() || (m_end && client.header("Content-Length").empty()))
            return RetryableFailure{DownloadFailure(client.errorText())};
        if (m_end)
            throw DownloadFailure("it is too short");
        return std::nullopt;
    }

private:
    std::optional<RetryableFailure> attempt(const Reader& read, const CancelCheck& checkCancelled) {
        if (m_end)
            m_request.range = concat("bytes=", m_offset, "-", *m_end - 1);
        HttpClient client(m_request, checkCancelled);
        m_wasReached |= client.status() != 0 || client.error() == QNetworkReply::RemoteHostClosedError;
        if (!m_wasReached) // No retry if the server was never reached.
            throw DownloadFailure(client.errorText());
        if (client.status() == 0)
            return RetryableFailure{DownloadFailure(client.errorText())};
        return client.status() >= 400 ? httpErrorOf(client) : read(client);
    }

    HttpRequest m_request;
    uint64_t m_offset;
    std::optional<uint64_t> m_end;
    bool m_wasReached = false;
};

std::string nextPageIn(const std::string& links, const std::string& url) {
    const auto next = QRegularExpression(R"(<([^>]*)>;\s*rel="next")").match(QString::fromStdString(links));
    return next.hasMatch() ? toUrl(url).resolved(next.captured(1)).toEncoded().toStdString() : "";
}

} // namespace

void pauseFor(double seconds, const CancelCheck& checkCancelled) {
    for (const Stopwatch pause; pause.seconds() < seconds; checkCancelled())
        std::this_thread::sleep_for(cancelCheckInterval);
}

void downloadRange(const std::string& url, uint64_t begin, uint64_t end, const Receiver& receive,
                   const CancelCheck& checkCancelled) {
    Transfer transfer({toUrl(url)}, begin, end);
    if (begin < end)
        transfer.run([&](HttpClient& client) { return transfer.readBody(client, receive); }, checkCancelled);
}

TextPage downloadText(const std::string& url, const CancelCheck& checkCancelled) {
    TextPage page;
    const auto receive = [&](uint64_t offset, std::string_view bytes) {
        if (offset + bytes.size() > maxTextBytes)
            throw DownloadFailure(concat("its answer is over the limit of ", formatBytes(maxTextBytes)));
        page.text.erase(offset).append(bytes);
    };
    Transfer transfer({toUrl(url)});
    const auto read = [&](HttpClient& client) {
        page.nextUrl = nextPageIn(client.header("Link"), url);
        return transfer.readBody(client, receive);
    };
    transfer.run(read, checkCancelled);
    return page;
}

std::string downloadHeader(const std::string& url, const std::string& name, const CancelCheck& checkCancelled) {
    std::string value;
    const auto read = [&](const HttpClient& client) {
        value = client.header(name);
        return std::nullopt;
    };
    Transfer({.url = toUrl(url), .wantedHeader = name}).run(read, checkCancelled);
    return value;
}

std::string redactedUrl(const std::string& url) {
    return toUrl(url).toDisplayString().toStdString();
}

} // namespace burnish
