#include "app/commands.h"
#include "app/terminal.h"
#include "core/installation.h"
#include "core/signals.h"
#include "ui/desktop.h"
#include "ui/main_window.h"
#include "ui/qt_conversions.h"
#include "ui/remote/ssh_prompt_dialog.h"
#include "ui/theme.h"

#include <QApplication>
#include <QLibraryInfo>
#include <QLocale>
#include <QTimer>
#include <QTranslator>
#include <array>
#include <clocale>

namespace burnish {
namespace {

// Qt would abort, with advice to reinstall.
void explainFatalMessage(QtMsgType type, const QMessageLogContext&, const QString& message) {
    if (type != QtFatalMsg) {
        printWarning(message.toStdString());
        return;
    }
    printError(badInput("The studio cannot open on this display.",
                        "It needs an X server, or XWayland in a Wayland session. `burnish train` needs neither."));
    std::_Exit(exitBadInput);
}

// `count` and `arguments` must outlive the QApplication.
std::unique_ptr<QApplication> openDisplay(int& count, char** arguments) {
    if (std::ranges::all_of(std::array{"DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"}, qEnvironmentVariableIsEmpty))
        throw badInput("There is no display to open the studio on.",
                       "Start it from a desktop, or use `burnish train`, which needs none.");
    if (qgetenv("QT_QPA_PLATFORM") ==
        "wayland") // Some desktops ask this of every program, and its plugin may be missing.
        qputenv("QT_QPA_PLATFORM", "wayland;xcb");
    const QtMessageHandler previousHandler = qInstallMessageHandler(explainFatalMessage);
    auto application = std::make_unique<QApplication>(count, arguments);
    qInstallMessageHandler(previousHandler);
    return application;
}

// Numbers follow the locale of the translation in use, or else English.
void chooseLanguage(QApplication& application) {
    std::setlocale(LC_NUMERIC, "C"); // Qt has adopted the user's locale, whose decimal comma would reach C parsers.
    const auto install = [&](const QString& name, const QString& folder) {
        auto* translator = new QTranslator(&application);
        return translator->load(QLocale::system(), name, "_", folder) && QApplication::installTranslator(translator);
    };
    if (install("burnish", toQt(resourcesFolder() / "translations")))
        install("qtbase", QLibraryInfo::path(QLibraryInfo::TranslationsPath));
    else
        QLocale::setDefault(QLocale::English);
}

AppPaths defaultPaths() {
    return {userDataFolder(), userDataFolder() / "runs", userConfigFolder() / "studio.ini", programFile()};
}

} // namespace

int runAskpass(const std::string& prompt, char* programName) {
    int argumentCount = 1;
    const std::unique_ptr<QApplication> application = openDisplay(argumentCount, &programName);
    chooseLanguage(*application);
    const Preferences forItsTheme(defaultPaths().preferences);
    applyTheme();
    int exitCode = exitFailure;
    sshPromptDialog(toQt(prompt), [&](const QString& answer) {
        std::puts(answer.toLocal8Bit()); // As it is: std::cout would escape it.
        exitCode = 0;
    })->exec();
    return exitCode;
}

int runStudio(const std::vector<std::string>& paths, char* programName) {
    int argumentCount = 1;
    const std::unique_ptr<QApplication> application = openDisplay(argumentCount, &programName);
    chooseLanguage(*application);
    QApplication::setApplicationName("burnish");
    QApplication::setDesktopFileName("burnish");
    QApplication::setApplicationVersion(version());
    applyTheme();

    MainWindow window(defaultPaths());
    window.show();
    window.workspace().openAtLaunch({paths.begin(), paths.end()});
    Desktop desktop(QDBusConnection::sessionBus(), QDBusConnection::systemBus());
    window.workspace().join(desktop);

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
