#include "ui/background_job.h"

#include "compute/cuda_loader.h"
#include "train/channel.h"
#include "train/exception_to_error.h"

#include <QThread>
#include <QtConcurrentRun>
#include <cassert>

namespace burnish {

BackgroundJob::BackgroundJob() {
    // Most jobs wait for a disk, so on few cores a long one must not keep the others from starting.
    QThreadPool::globalInstance()->setMaxThreadCount(std::max(8, QThread::idealThreadCount()));
    connect(&m_watcher, &QFutureWatcherBase::progressValueChanged, this, [this](int done) {
        if (m_running)
            emit progressed(done, m_watcher.progressMaximum());
    });
    connect(&m_watcher, &QFutureWatcherBase::finished, this, [this] {
        assert(QThread::currentThread() == thread());
        if (std::exchange(m_running, false))
            std::exchange(*m_watcher.result(), {})();
    });
}

void BackgroundJob::perform(const std::function<void()>& work, const std::function<void()>& onDone) {
    launch([=](const Progress&) {
        work();
        return onDone;
    });
}

void BackgroundJob::cancel() {
    m_running = false;
    m_watcher.cancel();
}

void BackgroundJob::launch(const std::function<Delivery(const Progress&)>& work) {
    cancel();
    m_running = true;
    // `this` may be gone while the work runs. Only the delivery uses it, and a destroyed job never runs that.
    m_watcher.setFuture(QtConcurrent::run([this, work](QPromise<std::shared_ptr<Delivery>>& promise) {
        int64_t knownTotal = 0;
        try {
            loadGpuSupport();
            promise.addResult(std::make_shared<Delivery>(work([&](int64_t done, int64_t total) {
                if (promise.isCanceled())
                    throw StopRequested();
                if (std::exchange(knownTotal, total) != total) // Qt throttles values, but posts every range.
                    promise.setProgressRange(0, static_cast<int>(total));
                promise.setProgressValue(static_cast<int>(done));
            })));
        } catch (...) {
            promise.addResult(std::make_shared<Delivery>([this, error = currentError()] { emit failed(error); }));
        }
    }));
}

} // namespace burnish
