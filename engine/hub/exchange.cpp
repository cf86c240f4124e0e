#include "hub/exchange.h"

#include "core/installation.h"
#include "core/text.h"
#include "hub/settings.h"

#include <QEventLoop>
#include <QTimer>

namespace burnish {
namespace {

constexpr int patienceSeconds = 60;
constexpr int mostRedirects = 10;
constexpr qint64 bufferBytes = 4L * 1024 * 1024;

bool isHub(const QUrl& url) {
    const QUrl hub(QString::fromStdString(hubEndpoint()));
    const int usualPort = hub.scheme() == "https" ? 443 : 80;
    return url.scheme() == hub.scheme() && url.host() == hub.host() && url.port(usualPort) == hub.port(usualPort);
}

} // namespace

Exchange::Exchange(const QUrl& url, const std::string& range, Heartbeat heartbeat) : m_heartbeat(std::move(heartbeat)) {
    if (url.scheme() != "https" && url.scheme() != "http")
        throw DownloadFailure("its address starts with neither https:// nor http://");
    ask(url, range);
    for (int redirects = 0; status() / 100 == 3 && m_reply->hasRawHeader("Location"); ++redirects) {
        const QUrl next = m_reply->url().resolved(QUrl::fromEncoded(m_reply->rawHeader("Location")));
        if (redirects == mostRedirects)
            throw DownloadFailure("it redirects without end");
        if (next.scheme() != "https" && next.scheme() != m_reply->url().scheme())
            throw DownloadFailure("it redirects to an address that is not secure");
        ask(next, range);
    }
}

int Exchange::status() const {
    return m_reply->attribute(QNetworkRequest::HttpStatusCodeAttribute).toInt();
}

bool Exchange::isFromHub() const {
    return isHub(m_reply->url());
}

QByteArray Exchange::nextBytes() {
    m_heartbeat();
    while (m_reply->bytesAvailable() == 0 && !m_reply->isFinished())
        waitForNews();
    return m_reply->isOpen() ? m_reply->readAll() : QByteArray();
}

std::string Exchange::errorClause() const {
    if (error() == QNetworkReply::OperationCanceledError)
        return concat("nothing came for ", patienceSeconds, " seconds");
    if (status() != 0 || error() == QNetworkReply::RemoteHostClosedError)
        return "the connection was cut";
    return concat("there is no connection (", m_reply->errorString().toStdString(), ")");
}

void Exchange::ask(const QUrl& url, const std::string& range) {
    QNetworkRequest request(url);
    request.setAttribute(QNetworkRequest::RedirectPolicyAttribute, QNetworkRequest::ManualRedirectPolicy);
    request.setAttribute(QNetworkRequest::Http2AllowedAttribute, false); // It would not hold back a fast sender.
    request.setTransferTimeout(patienceSeconds * 1000);
    request.setRawHeader("User-Agent", concat("burnish/", version()).c_str());
    request.setRawHeader("Accept-Encoding", "identity");
    if (!range.empty())
        request.setRawHeader("Range", range.c_str());
    if (const std::string token = isHub(url) ? hubToken() : ""; !token.empty())
        request.setRawHeader("Authorization", concat("Bearer ", token).c_str());

    m_reply.reset(m_network.get(request));
    m_reply->setReadBufferSize(bufferBytes);
    while (status() == 0 && !m_reply->isFinished())
        waitForNews();
}

// The heartbeat comes after the loop, because nothing may be thrown through Qt.
void Exchange::waitForNews() {
    QEventLoop loop;
    QTimer timer;
    QObject::connect(&timer, &QTimer::timeout, &loop, &QEventLoop::quit);
    QObject::connect(m_reply.get(), &QNetworkReply::readyRead, &loop, &QEventLoop::quit);
    QObject::connect(m_reply.get(), &QNetworkReply::finished, &loop, &QEventLoop::quit);
    timer.start(heartbeatInterval);
    loop.exec(QEventLoop::ExcludeUserInputEvents);
    m_heartbeat();
}

} // namespace burnish
