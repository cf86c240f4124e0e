#include "app/commands.h"
#include "app/signals.h"
#include "core/installation.h"
#include "ui/conversions.h"
#include "ui/main_window.h"
#include "ui/theme.h"

#include <QApplication>
#include <QLocale>
#include <QStandardPaths>
#include <QTimer>
#include <array>
#include <clocale>

namespace burnish {
namespace {

// Without one, Qt aborts with a message about plugins.
void requireDisplay() {
    if (std::ranges::all_of(std::array{"DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"}, qEnvironmentVariableIsEmpty))
        throw badInput("There is no display to open the studio on.",
                       "Start it from a desktop, or use `burnish train`, which needs none.");
}

} // namespace

int runStudio(const std::vector<std::string>& paths, char* programName) {
    requireDisplay();
    int argumentCount = 1;
    QApplication application(argumentCount, &programName);
    std::setlocale(LC_NUMERIC, "C"); // Qt has adopted the user's locale, whose decimal comma would reach C parsers.
    QLocale::setDefault(QLocale::English); // The words are English, so the numbers among them are too.
    QApplication::setApplicationName("burnish");
    QApplication::setApplicationVersion(version());
    applyTheme(application);

    MainWindow window(toPath(QStandardPaths::writableLocation(QStandardPaths::AppDataLocation)) / "runs",
                      toPath(QApplication::applicationFilePath()));
    window.show();
    window.open({paths.begin(), paths.end()});

    deferSignals();
    QTimer signalCheck;
    QObject::connect(&signalCheck, &QTimer::timeout, &window, [&] {
        if (deferredSignal() != 0)
            window.stopAndClose();
    });
    signalCheck.start(200);

    QApplication::exec();
    return deferredSignal() != 0 ? exitSignalBase + deferredSignal() : 0;
}

} // namespace burnish
