#include "ui/preferences.h"

#include "core/hash.h"
#include "ui/conversions.h"
#include "ui/theme.h"

#include <QSplitter>

namespace burnish {
namespace {

constexpr qsizetype recentAtMost = 10;

QStringList themeNames() {
    return {"system", "light", "dark"};
}

QString chartsKey(const fs::path& run) {
    return QString("charts/%1").arg(hash64(run.string()), 0, 16);
}

} // namespace

Preferences::Preferences(const fs::path& file) : m_settings(toQt(file), QSettings::IniFormat) {
    showTheme();
}

ThemeChoice Preferences::theme() const {
    return static_cast<ThemeChoice>(std::max<qsizetype>(0, themeNames().indexOf(m_settings.value("theme").toString())));
}

void Preferences::setTheme(ThemeChoice theme) {
    m_settings.setValue("theme", themeNames().at(static_cast<int>(theme)));
    showTheme();
}

void Preferences::setSystemDark(bool dark) {
    m_settings.setValue("systemDark", dark);
    showTheme();
}

void Preferences::showTheme() const {
    setDarkTheme(theme() == ThemeChoice::System ? m_settings.value("systemDark").toBool()
                                                : theme() == ThemeChoice::Dark);
}

QStringList Preferences::recent() const {
    return m_settings.value("recent").toStringList();
}

void Preferences::addRecent(const fs::path& path) {
    QStringList paths = QStringList(toQt(path)) + recent();
    paths.removeDuplicates();
    m_settings.setValue("recent", paths.mid(0, recentAtMost));
}

void Preferences::clearRecent() {
    m_settings.remove("recent");
}

ChartSettings Preferences::chartsOf(const fs::path& run) const {
    return ChartSettings::fromMap(m_settings.value(chartsKey(run)).toMap());
}

void Preferences::setChartsOf(const fs::path& run, const ChartSettings& settings) {
    if (settings.toMap() != chartsOf(run).toMap())
        m_settings.setValue(chartsKey(run), settings.toMap());
}

void Preferences::saveLayout(const QWidget& window) {
    m_settings.setValue("layout/window", window.saveGeometry());
    for (const QSplitter* splitter : window.findChildren<QSplitter*>())
        m_settings.setValue("layout/" + splitter->objectName(), splitter->saveState());
}

bool Preferences::restoreLayout(QWidget& window) const {
    for (QSplitter* splitter : window.findChildren<QSplitter*>())
        splitter->restoreState(m_settings.value("layout/" + splitter->objectName()).toByteArray());
    return window.restoreGeometry(m_settings.value("layout/window").toByteArray());
}

} // namespace burnish
