#pragma once

#include <QDBusConnection>
#include <QDBusObjectPath>
#include <QDBusUnixFileDescriptor>
#include <QDBusVariant>
#include <QObject>
#include <functional>

namespace burnish {

// freedesktop.org integration over D-Bus: dark mode, notifications and sleep inhibition. Every call is asynchronous,
// and a missing service is not an error.
class Desktop : public QObject {
    Q_OBJECT

public:
    Desktop(QDBusConnection session, QDBusConnection system);

    void notify(const QString& title, const QString& details);
    void keepAwake(bool awake);

signals:
    // At the first reply, and at every change.
    void darkChanged(bool dark);

private slots:
    void onSettingChanged(const QString& group, const QString& key, const QDBusVariant& value);

private:
    void call(const QDBusConnection& bus, const QDBusMessage& message,
              const std::function<void(const QVariant&)>& onAnswer);
    void endInhibition(const QDBusObjectPath& handle);

    QDBusConnection m_session;
    QDBusConnection m_system;
    int m_request = 0; // Counts the changes of m_awake, to detect a stale reply.
    bool m_awake = false;
    QDBusObjectPath m_inhibition;
    QDBusUnixFileDescriptor m_sleepLock;
};

} // namespace burnish
