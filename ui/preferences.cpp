#include "ui/preferences.h"

#include "core/hash.h"
#include "ui/qt_conversions.h"
#include "ui/theme.h"

#include <QSettings>
#include <QSplitter>

namespace burnish {
namespace {

constexpr qsizetype maxRecent = 10;

QStringList themeNames() {
    return {"system", "light", "dark"};
}

QString chartsKey(const fs::path& run) {
    return QString("charts/%1").arg(hash64(run.string()), 0, 16);
}

} // namespace

Preferences::Preferences(const fs::path& file) : m_file(toQt(file)) {
    m_writer.setMaxThreadCount(1);
    const QSettings stored(m_file, QSettings::IniFormat);
    for (const QString& key : stored.allKeys())
        m_values[key] = stored.value(key);
    showTheme();
}

void Preferences::set(const QString& key, const QVariant& value) {
    if (std::exchange(m_values[key], value) != value)
        m_writer.start([file = m_file, key, value] { QSettings(file, QSettings::IniFormat).setValue(key, value); });
}

ThemeChoice Preferences::theme() const {
    return static_cast<ThemeChoice>(std::max<qsizetype>(0, themeNames().indexOf(m_values.value("theme").toString())));
}

void Preferences::setTheme(ThemeChoice theme) {
    set("theme", themeNames().at(static_cast<int>(theme)));
    showTheme();
}

void Preferences::setSystemDark(bool dark) {
    set("systemDark", dark);
    showTheme();
}

void Preferences::showTheme() const {
    setDarkTheme(theme() == ThemeChoice::System ? m_values.value("systemDark").toBool() : theme() == ThemeChoice::Dark);
}

TrainingPlace Preferences::place() const {
    return {SavedMachine::fromMap(m_values.value("machine").toMap()), textOf("devices")};
}

void Preferences::setPlace(const TrainingPlace& place) {
    set("machine", place.remote ? place.remote->toMap() : QVariantMap());
    set("devices", toQt(place.devices));
}

std::vector<SavedMachine> Preferences::machines() const {
    std::vector<SavedMachine> machines;
    for (const QVariant& each : m_values.value("machines").toList())
        if (std::optional<SavedMachine> saved = SavedMachine::fromMap(each.toMap()))
            machines.push_back(*std::move(saved));
    return machines;
}

void Preferences::setMachines(const std::vector<SavedMachine>& machines) {
    QVariantList maps;
    for (const SavedMachine& each : machines)
        maps << each.toMap();
    set("machines", maps);
}

void Preferences::addRecent(const fs::path& path) {
    QStringList paths = QStringList(toQt(path)) + recent();
    paths.removeDuplicates();
    set("recent", paths.mid(0, maxRecent));
}

ChartSettings Preferences::chartsOf(const fs::path& run) const {
    return ChartSettings::fromMap(m_values.value(chartsKey(run)).toMap());
}

void Preferences::setChartsOf(const fs::path& run, const ChartSettings& settings) {
    if (settings.toMap() != chartsOf(run).toMap())
        set(chartsKey(run), settings.toMap());
}

SetupSnapshot Preferences::setup() const {
    return {textOf("setup/yaml"), textOf("setup/faultyYaml"), textOf("setup/recipeFile"),
            m_values.value("setup/hasEdits").toBool(), textOf("setup/formerDatasets")};
}

void Preferences::setSetup(const SetupSnapshot& setup) {
    set("setup/yaml", toQt(setup.yaml));
    set("setup/faultyYaml", toQt(setup.invalidYaml));
    set("setup/recipeFile", toQt(setup.recipeFile));
    set("setup/hasEdits", setup.hasEdits);
    set("setup/formerDatasets", toQt(setup.removedDatasets));
}

void Preferences::setStartedRun(const StartedRun& run) {
    set("started/folder", toQt(run.folder));
    set("started/yaml", toQt(run.yaml));
}

void Preferences::saveLayout(const QWidget& window) {
    set("layout/window", window.saveGeometry());
    for (const QSplitter* splitter : window.findChildren<QSplitter*>())
        set("layout/" + splitter->objectName(), splitter->saveState());
}

bool Preferences::restoreLayout(QWidget& window) const {
    for (QSplitter* splitter : window.findChildren<QSplitter*>())
        splitter->restoreState(m_values.value("layout/" + splitter->objectName()).toByteArray());
    return window.restoreGeometry(m_values.value("layout/window").toByteArray());
}

} // namespace burnish
