#include "hub/http_client.h"

#include "core/installation.h"
#include "core/text.h"
#include "hub/hub_environment.h"

#include <QRegularExpression>

namespace burnish {
namespace {

constexpr int maxRedirects = 10;
constexpr qint64 bufferBytes = 4L * 1024 * 1024;

} // namespace

bool isHub(const QUrl& url) {
    const QUrl hub(QString::fromStdString(hubEndpoint()));
    const int defaultPort = hub.scheme() == "https" ? 443 : 80;
    return url.scheme() == hub.scheme() && url.host() == hub.host() && url.port(defaultPort) == hub.port(defaultPort);
}

HttpClient::HttpClient(HttpRequest request, CancelCheck checkCancelled)
    : m_request(std::move(request)), m_checkCancelled(std::move(checkCancelled)) {
    if (m_request.url.scheme() != "https" && m_request.url.scheme() != "http")
        throw DownloadFailure("its address starts with neither https:// nor http://");
    m_cancelCheckTimer.start(cancelCheckInterval);
    sendRequest(m_request.url);
    for (int redirects = 0; isRedirect(); ++redirects) {
        const QUrl next = m_reply->url().resolved(QUrl::fromEncoded(m_reply->rawHeader("Location")));
        if (redirects == maxRedirects)
            throw DownloadFailure("it redirects without end");
        if (next.scheme() != "https" && next.scheme() != m_reply->url().scheme())
            throw DownloadFailure("it redirects to an address that is not secure");
        sendRequest(next);
    }
}

int HttpClient::status() const {
    return m_reply->attribute(QNetworkRequest::HttpStatusCodeAttribute).toInt();
}

bool HttpClient::isFromHub() const {
    return isHub(m_reply->url());
}

QByteArray HttpClient::nextBytes() {
    m_checkCancelled();
    while (m_reply->bytesAvailable() == 0 && !m_reply->isFinished())
        waitForEvents();
    QByteArray bytes = m_reply->isOpen() ? m_reply->readAll() : QByteArray();
    m_bytesRead += bytes.size();
    return bytes;
}

// Qt does not always report a body shorter than Content-Length as an error.
bool HttpClient::wasDisconnected() const {
    return error() != QNetworkReply::NoError || m_bytesRead < m_reply->rawHeader("Content-Length").toLongLong();
}

// As in `RateLimit: "api";r=0;t=55`: no request remains for 55 seconds. One second is added for rounding.
std::optional<double> HttpClient::retryAfterSeconds() const {
    const auto limit =
        QRegularExpression(R"(;\s*r\s*=\s*0\s*;\s*t\s*=\s*(\d+))").match(QString::fromStdString(header("RateLimit")));
    if (limit.hasMatch())
        return limit.captured(1).toDouble() + 1;
    bool isNumber = false;
    const uint seconds = QByteArray::fromStdString(header("Retry-After")).toUInt(&isNumber);
    return isNumber ? std::optional<double>(seconds) : std::nullopt;
}

std::string HttpClient::errorText() const {
    if (error() == QNetworkReply::OperationCanceledError)
        return concat("nothing came for ", counted(m_request.timeoutSeconds, "second"));
    if (status() != 0 || error() == QNetworkReply::RemoteHostClosedError)
        return "the connection was cut";
    return concat("there is no connection (", m_reply->errorString().toStdString(), ")");
}

void HttpClient::sendRequest(const QUrl& url) {
    QNetworkRequest request(url);
    request.setAttribute(QNetworkRequest::RedirectPolicyAttribute, QNetworkRequest::ManualRedirectPolicy);
    request.setAttribute(QNetworkRequest::Http2AllowedAttribute, false); // Qt's HTTP/2 has no backpressure.
    request.setTransferTimeout(m_request.timeoutSeconds * 1000);
    request.setRawHeader("User-Agent", concat("burnish/", version()).c_str());
    request.setRawHeader("Accept-Encoding", "identity");
    if (!m_request.range.empty())
        request.setRawHeader("Range", m_request.range.c_str());
    if (const std::string token = isHub(url) ? hubToken() : m_request.key; !token.empty())
        request.setRawHeader("Authorization", concat("Bearer ", token).c_str());

    if (m_request.json.empty()) {
        m_reply.reset(m_request.wantedHeader.empty() ? m_network.get(request) : m_network.head(request));
    } else {
        request.setHeader(QNetworkRequest::ContentTypeHeader, "application/json");
        m_reply.reset(m_network.post(request, QByteArray::fromStdString(m_request.json)));
    }
    m_reply->setReadBufferSize(bufferBytes);
    for (const auto signal : {&QNetworkReply::metaDataChanged, &QNetworkReply::finished})
        QObject::connect(m_reply.get(), signal, &m_events, &QEventLoop::wakeUp);
    QObject::connect(m_reply.get(), &QNetworkReply::readyRead, &m_events, &QEventLoop::wakeUp);
    while (status() == 0 && !m_reply->isFinished())
        waitForEvents();
}

bool HttpClient::isRedirect() const {
    return m_request.followsRedirects && status() / 100 == 3 && !header("Location").empty() &&
           header(m_request.wantedHeader).empty();
}

// Not exec(): while the program closes, Qt delivers no events, and so nothing could end it.
void HttpClient::waitForEvents() {
    m_events.processEvents(QEventLoop::ExcludeUserInputEvents | QEventLoop::WaitForMoreEvents);
    m_checkCancelled();
}

} // namespace burnish
