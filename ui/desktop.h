#pragma once

#include <QDBusConnection>
#include <QDBusObjectPath>
#include <QDBusUnixFileDescriptor>
#include <QDBusVariant>
#include <QObject>
#include <functional>

namespace burnish {

// What the studio asks of a freedesktop.org desktop. Nothing waits for an answer, and a service that is missing is no
// error.
class Desktop : public QObject {
    Q_OBJECT

public:
    Desktop(QDBusConnection session, QDBusConnection system);

    void notify(const QString& title, const QString& details);
    void keepAwake(bool awake);

signals:
    // Once the desktop has said, and at every change.
    void darkChanged(bool dark);

private slots:
    void takeSetting(const QString& group, const QString& key, const QDBusVariant& value);

private:
    void call(const QDBusConnection& bus, const QDBusMessage& message,
              const std::function<void(const QVariant&)>& onAnswer);
    void endInhibition(const QDBusObjectPath& handle);

    QDBusConnection m_session;
    QDBusConnection m_system;
    int m_request = 0; // Counts the changes of m_awake, so that a late answer is known.
    bool m_awake = false;
    QDBusObjectPath m_inhibition;
    QDBusUnixFileDescriptor m_sleepLock;
};

} // namespace burnish
