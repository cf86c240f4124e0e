#include "hub/download.h"

#include "core/stopwatch.h"
#include "core/text.h"
#include "hub/exchange.h"
#include "hub/settings.h"

#include <QCoreApplication>
#include <QRegularExpression>
#include <thread>

namespace burnish {
namespace {

constexpr int mostRetries = 6; // In a row that gain nothing.
constexpr double firstPauseSeconds = 0.25;
constexpr double longestPauseSeconds = 300;
constexpr uint64_t mostTextBytes = 100'000'000;

// A failure that may pass.
struct Setback {
    DownloadFailure failure;
    std::optional<double> pauseSeconds; // If the server asks for one.
};

class Transfer {
public:
    Transfer(const std::string& url, uint64_t begin, std::optional<uint64_t> end)
        : m_url(QString::fromStdString(url)), m_offset(begin), m_end(end) {}

    void run(const Receiver& receive, const Heartbeat& heartbeat) {
        if (QCoreApplication::instance() == nullptr)
            throw std::logic_error("a download needs a QCoreApplication");
        if (isHubOffline())
            throw DownloadFailure("HF_HUB_OFFLINE is set");
        uint64_t furthest = m_offset;
        int retries = 0;
        while (const std::optional<Setback> setback = attempt(receive, heartbeat)) {
            retries = m_offset > furthest ? 0 : retries;
            furthest = std::max(furthest, m_offset);
            const double seconds = setback->pauseSeconds.value_or(std::ldexp(firstPauseSeconds, retries));
            if (++retries > mostRetries || seconds > longestPauseSeconds)
                throw DownloadFailure(setback->failure);
            for (const Stopwatch pause; pause.seconds() < seconds; heartbeat())
                std::this_thread::sleep_for(heartbeatInterval);
        }
    }

    std::string nextUrl() const {
        const auto next = QRegularExpression(R"(<([^>]*)>;\s*rel="next")").match(QString::fromStdString(m_links));
        return next.hasMatch() ? m_url.resolved(next.captured(1)).toEncoded().toStdString() : "";
    }

private:
    std::optional<Setback> attempt(const Receiver& receive, const Heartbeat& heartbeat) {
        m_offset = m_end ? m_offset : 0;
        Exchange exchange(m_url, m_end ? concat("bytes=", m_offset, "-", *m_end - 1) : "", heartbeat);
        if (exchange.status() == 0)
            return silence(exchange);
        m_wasAnswered = true;
        if (exchange.status() == 200)
            m_offset = 0;
        else if (exchange.status() != 206)
            return refusal(exchange);
        else if (!exchange.header("Content-Range").starts_with(concat("bytes ", m_offset, "-")))
            throw DownloadFailure("the server sent another part of it than was asked for");
        m_links = exchange.header("Link");
        return readBody(exchange, receive);
    }

    std::optional<Setback> readBody(Exchange& exchange, const Receiver& receive) {
        for (QByteArray bytes = exchange.nextBytes(); !bytes.isEmpty(); bytes = exchange.nextBytes()) {
            const size_t count = std::min<uint64_t>(bytes.size(), m_end.value_or(UINT64_MAX) - m_offset);
            receive(m_offset, {bytes.constData(), count});
            m_offset += count;
            if (m_offset == m_end)
                return std::nullopt;
        }
        if (exchange.error() != QNetworkReply::NoError || (m_end && exchange.header("Content-Length").empty()))
            return Setback{DownloadFailure(exchange.errorClause())};
        if (m_end)
            throw DownloadFailure("it is too short");
        return std::nullopt;
    }

    // Somebody with no network at all is told so at once.
    Setback silence(const Exchange& exchange) const {
        if (!m_wasAnswered && exchange.error() != QNetworkReply::RemoteHostClosedError)
            throw DownloadFailure(exchange.errorClause());
        return {DownloadFailure(exchange.errorClause())};
    }

    static Setback refusal(const Exchange& exchange) {
        const int status = exchange.status();
        const std::string cause = concat("the server answered ", status, status == 429 ? ", too many requests" : "");
        if (status != 429 && status / 100 != 5)
            throw DownloadFailure(cause, exchange.isFromHub() ? status : 0, exchange.header("X-Error-Code"));
        bool isNumber = false;
        const uint seconds = QByteArray::fromStdString(exchange.header("Retry-After")).toUInt(&isNumber);
        return {DownloadFailure(cause, status), isNumber ? std::optional<double>(seconds) : std::nullopt};
    }

    QUrl m_url;
    uint64_t m_offset;
    std::optional<uint64_t> m_end;
    bool m_wasAnswered = false;
    std::string m_links;
};

} // namespace

void downloadRange(const std::string& url, uint64_t begin, uint64_t end, const Receiver& receive,
                   const Heartbeat& heartbeat) {
    if (begin < end)
        Transfer(url, begin, end).run(receive, heartbeat);
}

TextPage downloadText(const std::string& url, const Heartbeat& heartbeat) {
    std::string text;
    const auto receive = [&](uint64_t offset, std::string_view bytes) {
        if (offset + bytes.size() > mostTextBytes)
            throw DownloadFailure(concat("its answer is over the limit of ", formatBytes(mostTextBytes)));
        text.replace(offset, std::string::npos, bytes);
    };
    Transfer transfer(url, 0, std::nullopt);
    transfer.run(receive, heartbeat);
    return {std::move(text), transfer.nextUrl()};
}

std::string shownUrl(const std::string& url) {
    return QUrl(QString::fromStdString(url)).toDisplayString().toStdString();
}

} // namespace burnish
