#pragma once

#include "ui/charts/chart_board.h"
#include "ui/run_setup.h"

#include <QThreadPool>

namespace burnish {

enum class ThemeChoice : std::uint8_t { System, Light, Dark };

// The last run that was started from the set-up, and the set-up's YAML when that run last began.
struct StartedRun {
    fs::path folder;
    std::string yaml;
};

// What the window remembers between one start and the next.
class Preferences {
public:
    explicit Preferences(const fs::path& file);

    ThemeChoice theme() const;
    void setTheme(ThemeChoice theme);
    // It is remembered, so that the next window is right before the desktop has answered.
    void setSystemDark(bool dark);

    QString devices() const; // As for --devices.
    void setDevices(const QString& devices);

    QStringList recent() const; // The latest first.
    void addRecent(const fs::path& path);
    void clearRecent();

    ChartSettings chartsOf(const fs::path& run) const;
    void setChartsOf(const fs::path& run, const ChartSettings& settings);

    RunSetup::Snapshot setup() const;
    void setSetup(const RunSetup::Snapshot& setup);
    StartedRun startedRun() const;
    void setStartedRun(const StartedRun& run);
    fs::path watchedRun() const;
    void setWatchedRun(const fs::path& run);
    QString page() const;
    void setPage(const QString& name);

    // Its size and place, and those of its splitters.
    void saveLayout(const QWidget& window);
    bool restoreLayout(QWidget& window) const;

private:
    void set(const QString& key, const QVariant& value);
    std::string textOf(const QString& key) const { return m_values.value(key).toString().toStdString(); }
    void showTheme() const;

    QString m_file;
    QVariantMap m_values;
    QThreadPool m_writer; // One thread, so that writes keep their order. It is waited for at the end.
};

} // namespace burnish
