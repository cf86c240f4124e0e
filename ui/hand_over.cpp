#include "ui/hand_over.h"

#include "core/machine.h"
#include "core/text.h"
#include "runs/run_folder.h"
#include "runs/run_lock.h"
#include "ui/conversions.h"

#include <QProcess>
#include <QThread>

namespace burnish {

StartedTrainer startTrainer(const fs::path& program, const fs::path& run) {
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
        throw failure(concat("The run is saved, but ", program, " could not be started to go on with it."),
                      "Resume it from the Checkpoints page.");
    return {process, logOffset};
}

bool awaitTrainer(const StartedTrainer& trainer, const fs::path& run, const BackgroundJob::Progress& progress) {
    for (; isAlive(trainer.process); QThread::msleep(50)) {
        if (holderOf({run}).value_or(Holder()).phase != Holder::Phase::Preparing)
            return true;
        progress(0, 0);
    }
    const fs::path log = RunFolder{run}.log();
    const std::string messages = readFile(log, UINT32_MAX).substr(trainer.logOffset);
    if (messages.find("\nFinished ") != std::string::npos)
        return true;
    constexpr std::string_view mark = "error: ";
    const size_t error = messages.rfind(mark);
    throw failure("The run is saved, but could not go on without the window. " +
                      (error == std::string::npos ? "" : split(messages.substr(error + mark.size()), '\n').front()),
                  concat("Resume it from the Checkpoints page. The trainer's messages are in ", log, "."));
}

} // namespace burnish
