#include "ui/desktop.h"

#include <QDBusMessage>
#include <QDBusPendingCallWatcher>

namespace burnish {
namespace {

constexpr const char* portal = "org.freedesktop.portal.Desktop";
constexpr const char* portalPath = "/org/freedesktop/portal/desktop";
constexpr const char* settingsInterface = "org.freedesktop.portal.Settings";
constexpr const char* appearance = "org.freedesktop.appearance";
constexpr const char* colourScheme = "color-scheme";
constexpr uint prefersDark = 1;
constexpr uint inhibitSuspend = 4;

QDBusMessage method(const QString& service, const QString& path, const QString& interface, const QString& name,
                    const QVariantList& arguments = {}) {
    QDBusMessage message = QDBusMessage::createMethodCall(service, path, interface, name);
    message.setArguments(arguments);
    return message;
}

} // namespace

Desktop::Desktop(QDBusConnection session, QDBusConnection system)
    : m_session(std::move(session)), m_system(std::move(system)) {
    qRegisterMetaType<QDBusVariant>();
    m_session.connect({}, portalPath, settingsInterface, "SettingChanged", this,
                      SLOT(onSettingChanged(QString, QString, QDBusVariant)));
    call(m_session, method(portal, portalPath, settingsInterface, "Read", {appearance, colourScheme}),
         [this](const QVariant& value) { onSettingChanged(appearance, colourScheme, QDBusVariant(value)); });
}

void Desktop::call(const QDBusConnection& bus, const QDBusMessage& message,
                   const std::function<void(const QVariant&)>& onAnswer) {
    auto* watcher = new QDBusPendingCallWatcher(bus.asyncCall(message), this);
    connect(watcher, &QDBusPendingCallWatcher::finished, this, [watcher, onAnswer] {
        if (!watcher->isError())
            onAnswer(watcher->reply().arguments().value(0));
        watcher->deleteLater();
    });
}

void Desktop::onSettingChanged(const QString& group, const QString& key, const QDBusVariant& value) {
    if (group != appearance || key != colourScheme)
        return;
    QVariant scheme = value.variant();
    while (scheme.metaType() == QMetaType::fromType<QDBusVariant>()) // Read wraps it twice.
        scheme = scheme.value<QDBusVariant>().variant();
    emit darkChanged(scheme.toUInt() == prefersDark);
}

void Desktop::notify(const QString& title, const QString& details) {
    const QString service = "org.freedesktop.Notifications";
    // The body may hold markup.
    m_session.send(
        method(service, "/org/freedesktop/Notifications", service, "Notify",
               {"Burnish", 0U, "burnish", title, details.toHtmlEscaped(), QStringList(), QVariantMap(), -1}));
}

// Asks both the XDG portal and logind, since a machine may lack the portal.
void Desktop::keepAwake(bool awake) {
    if (std::exchange(m_awake, awake) == awake)
        return;
    const int request = ++m_request;
    if (!awake) {
        m_sleepLock = {};
        endInhibition(std::exchange(m_inhibition, {}));
        return;
    }
    const QString reason = tr("A run is training");
    call(m_session,
         method(portal, portalPath, "org.freedesktop.portal.Inhibit", "Inhibit",
                {"", inhibitSuspend, QVariantMap{{"reason", reason}}}),
         [this, request](const QVariant& handle) {
             if (request == m_request)
                 m_inhibition = handle.value<QDBusObjectPath>();
             else
                 endInhibition(handle.value<QDBusObjectPath>());
         });
    call(m_system,
         method("org.freedesktop.login1", "/org/freedesktop/login1", "org.freedesktop.login1.Manager", "Inhibit",
                {"sleep", "Burnish", reason, "block"}),
         [this, request](const QVariant& lock) {
             if (request == m_request)
                 m_sleepLock = lock.value<QDBusUnixFileDescriptor>();
         });
}

void Desktop::endInhibition(const QDBusObjectPath& handle) {
    if (!handle.path().isEmpty())
        m_session.send(method(portal, handle.path(), "org.freedesktop.portal.Request", "Close"));
}

} // namespace burnish
