#include "ui/detached_trainer.h"

#include "core/os_resources.h"
#include "core/text.h"
#include "runs/run_folder.h"
#include "runs/run_lock.h"
#include "runs/run_summaries.h"
#include "ui/qt_conversions.h"

#include <QProcess>
#include <QThread>

namespace burnish {

DetachedTrainer startDetachedTrainer(const fs::path& program, const fs::path& run) {
    const fs::path log = RunFolder{run}.log();
    const uint64_t logOffset = stampOf(log).bytes;
    QProcess trainer;
    trainer.setProgram(toQt(program));
    trainer.setArguments({"resume", toQt(run)});
    trainer.setStandardInputFile(QProcess::nullDevice());
    trainer.setStandardOutputFile(QProcess::nullDevice());
    trainer.setStandardErrorFile(toQt(log), QIODevice::Append);
    qint64 process = 0;
    if (!trainer.startDetached(&process))
        throw failure(concat("The run is saved, but ", program, " could not be started to continue it."),
                      "Resume it from the Checkpoints page.");
    return {process, logOffset};
}

bool waitUntilTraining(const DetachedTrainer& trainer, const fs::path& run, const BackgroundJob::Progress& progress) {
    for (; isAlive(trainer.process); QThread::msleep(50)) {
        if (holderOf({run}).value_or(Holder()).phase != Holder::Phase::Preparing)
            return true;
        progress(0, 0);
    }
    if (summariseRun({run}).status == RunStatus::Finished)
        return true;
    const fs::path log = RunFolder{run}.log();
    std::vector<std::string> lines = split(trimmed(readFile(log, UINT32_MAX).substr(trainer.logOffset)), '\n');
    lines.erase(lines.begin(), lines.end() - std::min<ptrdiff_t>(2, std::ssize(lines))); // A problem and its remedy.
    throw failure(concat("The run is saved, but could not continue in the background.\n", join(lines, "\n")),
                  concat("Resume it from the Checkpoints page. The trainer's log is ", log, "."));
}

} // namespace burnish
