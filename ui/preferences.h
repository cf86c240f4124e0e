#pragma once

#include "session/recipe_editor.h"
#include "ui/charts/run_charts_model.h"
#include "ui/qt_conversions.h"
#include "ui/remote/saved_machine.h"

#include <QThreadPool>

namespace burnish {

enum class ThemeChoice : std::uint8_t { System, Light, Dark };

// The last run that was started from the set-up, and the set-up's YAML when that run last began.
struct StartedRun {
    fs::path folder;
    std::string yaml;
};

// The settings that persist between launches, in an INI file.
class Preferences {
public:
    explicit Preferences(const fs::path& file);

    ThemeChoice theme() const;
    void setTheme(ThemeChoice theme);
    // Stored, so that the next launch has the right theme before D-Bus replies.
    void setSystemDark(bool dark);

    // Its devices may be gone.
    TrainingPlace place() const;
    void setPlace(const TrainingPlace& place);
    std::vector<SavedMachine> machines() const;
    void setMachines(const std::vector<SavedMachine>& machines);

    // Both are empty until they are chosen.
    fs::path runsFolder() const { return textOf("runsFolder"); }
    void setRunsFolder(const fs::path& folder) { set("runsFolder", toQt(folder)); }
    fs::path comfyFolder() const { return textOf("comfyFolder"); }
    void setComfyFolder(const fs::path& folder) { set("comfyFolder", toQt(folder)); }
    // Of the last captioning job. A server's key is never stored.
    QVariantMap captionSettings() const { return m_values.value("captioning").toMap(); }
    void setCaptionSettings(const QVariantMap& settings) { set("captioning", settings); }
    QStringList recent() const { return m_values.value("recent").toStringList(); } // The latest first.
    void addRecent(const fs::path& path);
    void clearRecent() { set("recent", QStringList()); }

    ChartSettings chartsOf(const fs::path& run) const;
    void setChartsOf(const fs::path& run, const ChartSettings& settings);

    SetupSnapshot setup() const;
    void setSetup(const SetupSnapshot& setup);
    StartedRun startedRun() const { return {textOf("started/folder"), textOf("started/yaml")}; }
    void setStartedRun(const StartedRun& run);
    fs::path watchedRun() const { return textOf("watchedRun"); }
    void setWatchedRun(const fs::path& run) { set("watchedRun", toQt(run)); }
    QString page() const { return m_values.value("page").toString(); }
    void setPage(const QString& name) { set("page", name); }

    // The window's geometry and its splitters' positions.
    void saveLayout(const QWidget& window);
    bool restoreLayout(QWidget& window) const;

private:
    void set(const QString& key, const QVariant& value);
    std::string textOf(const QString& key) const { return m_values.value(key).toString().toStdString(); }
    void showTheme() const;

    QString m_file;
    QVariantMap m_values;
    QThreadPool m_writer; // One thread, so that writes keep their order. Its destructor waits for them.
};

} // namespace burnish
