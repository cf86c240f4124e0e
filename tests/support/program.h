#pragma once

#include "support/support.h"

#include <QProcess>

namespace burnish::testing {

// The built program, with no display, in a folder that holds the example as `pictures`.
class Burnish {
public:
    Burnish() {
        scratch.copy(examplePictures(), "pictures");
        QProcessEnvironment environment = QProcessEnvironment::systemEnvironment();
        for (const char* name : {"DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"})
            environment.remove(name);
        process.setProcessEnvironment(environment);
        process.setWorkingDirectory(toQString(scratch.path()));
    }

    void start(const QString& arguments) { process.start(toQString(programPath()), QProcess::splitCommand(arguments)); }

    int finish() {
        const bool exited = process.waitForFinished(patience) && process.exitStatus() == QProcess::NormalExit;
        messages = process.readAllStandardError();
        return exited ? process.exitCode() : -1;
    }

    int run(const QString& arguments) {
        start(arguments);
        return finish();
    }

    Scratch scratch;
    QProcess process;
    QString messages;
};

} // namespace burnish::testing
