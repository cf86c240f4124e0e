#pragma once

#include "ui/charts/chart_board.h"

#include <QThreadPool>

namespace burnish {

enum class ThemeChoice : std::uint8_t { System, Light, Dark };

// What the window remembers between one start and the next. No recipe depends on it.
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

    // Its size and place, and those of its splitters.
    void saveLayout(const QWidget& window);
    bool restoreLayout(QWidget& window) const;

private:
    void set(const QString& key, const QVariant& value);
    void showTheme() const;

    QString m_file;
    QVariantMap m_values;
    QThreadPool m_writer; // One thread, so that writes keep their order. It is waited for at the end.
};

} // namespace burnish
