#pragma once

#include "support/support.h"

#include <QProcess>
#include <nlohmann/json.hpp>
#include <sys/resource.h>

namespace burnish::testing {

// The built program, with no display, in a folder that holds the example as `images`.
class Burnish {
public:
    Burnish() {
        scratch.copy(exampleImages(), "images");
        QProcessEnvironment environment = QProcessEnvironment::systemEnvironment();
        for (const char* name : {"DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"})
            environment.remove(name);
        process.setProcessEnvironment(environment);
        process.setWorkingDirectory(toQString(scratch.path()));
    }

    void start(const QString& arguments) { process.start(toQString(programPath()), QProcess::splitCommand(arguments)); }

    // Before start(). A checkpoint of the whole starter then fails, as on a full disk.
    void limitFilesToOneMegabyte() {
        process.setChildProcessModifier([] {
            const rlimit limit{1'000'000, RLIM_INFINITY};
            setrlimit(RLIMIT_FSIZE, &limit);
        });
    }

    void liftFileLimit() const {
        const rlimit none{RLIM_INFINITY, RLIM_INFINITY};
        prlimit(static_cast<pid_t>(process.processId()), RLIMIT_FSIZE, &none, nullptr);
    }

    int finish() {
        process.waitForFinished(3 * patience); // It answers false if the event loop has already seen the end.
        const bool exited = process.state() == QProcess::NotRunning && process.error() != QProcess::FailedToStart &&
                            process.exitStatus() == QProcess::NormalExit;
        messages = process.readAllStandardError();
        return exited ? process.exitCode() : -1;
    }

    int run(const QString& arguments) {
        start(arguments);
        return finish();
    }

    nlohmann::json printedJson() { return nlohmann::json::parse(process.readAllStandardOutput().toStdString()); }

    // Null if the command fails.
    nlohmann::json json(const QString& arguments) {
        return run(arguments + " --json") == 0 ? printedJson() : nlohmann::json();
    }

    Scratch scratch;
    QProcess process;
    QString messages;
};

} // namespace burnish::testing
