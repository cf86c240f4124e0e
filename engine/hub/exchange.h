#pragma once

#include "hub/download.h"

#include <QNetworkAccessManager>
#include <QNetworkReply>
#include <memory>

namespace burnish {

// One GET, followed through its redirects and read by waiting. The token goes to the hub's endpoint and nowhere else.
class Exchange {
public:
    // Returns once the last answer's headers are in, or the connection has failed. `range` may be empty.
    Exchange(const QUrl& url, const std::string& range, Heartbeat heartbeat);

    int status() const; // 0 without an answer.
    bool isFromHub() const;
    std::string header(const char* name) const { return m_reply->rawHeader(name).toStdString(); }
    // Empty at the end of the body, or where it was cut.
    QByteArray nextBytes();

    QNetworkReply::NetworkError error() const { return m_reply->error(); }
    std::string errorClause() const;

private:
    void ask(const QUrl& url, const std::string& range);
    void waitForNews();

    Heartbeat m_heartbeat;
    QNetworkAccessManager m_network;
    std::unique_ptr<QNetworkReply> m_reply;
};

} // namespace burnish
