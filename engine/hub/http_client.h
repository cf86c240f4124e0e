#pragma once

#include "hub/http_download.h"

#include <QEventLoop>
#include <QNetworkAccessManager>
#include <QNetworkReply>
#include <QTimer>
#include <memory>

namespace burnish {

bool isHub(const QUrl& url);

struct HttpRequest {
    QUrl url;
    std::string range;        // Empty for the whole file.
    std::string wantedHeader; // If set, sends HEAD, and stops at a redirect that has this header.
    std::string json;         // If set, it is sent by POST.
    std::string key;          // A bearer token for a server other than the hub.
    int timeoutSeconds = 60;  // Of silence.
    bool followsRedirects = true;
};

// One blocking request that follows redirects. The token is sent only to the hub's endpoint.
class HttpClient {
public:
    // Returns once the last answer's headers are in, or the connection has failed.
    HttpClient(HttpRequest request, CancelCheck checkCancelled);

    int status() const; // 0 without an answer.
    bool isFromHub() const;
    std::string header(const std::string& name) const { return m_reply->rawHeader(name.c_str()).toStdString(); }
    // Empty at the end of the body, or after a disconnection.
    QByteArray nextBytes();
    bool wasDisconnected() const; // Valid once the body has ended.

    std::optional<double> retryAfterSeconds() const;
    QNetworkReply::NetworkError error() const { return m_reply->error(); }
    std::string errorText() const;

private:
    void sendRequest(const QUrl& url);
    bool isRedirect() const;
    void waitForEvents();

    HttpRequest m_request;
    CancelCheck m_checkCancelled;
    QEventLoop m_events;
    QTimer m_cancelCheckTimer;
    QNetworkAccessManager m_network;
    std::unique_ptr<QNetworkReply> m_reply;
    qint64 m_bytesRead = 0;
};

} // namespace burnish
