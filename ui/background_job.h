#pragma once

#include "core/error.h"

#include <QFutureWatcher>
#include <QObject>
#include <functional>
#include <memory>

namespace burnish {

// Runs work on the thread pool and delivers its result on the UI thread. Starting again cancels the work in flight, and
// drops its result.
class BackgroundJob : public QObject {
    Q_OBJECT

public:
    // Reports progress, and throws once the work has been cancelled.
    using Progress = std::function<void(int64_t done, int64_t total)>;

    BackgroundJob();
    ~BackgroundJob() override { cancel(); }

    // `work` takes a Progress, and must own everything that it uses. `onDone` takes its result.
    template <class Work, class OnDone>
    void start(const Work& work, const OnDone& onDone) {
        launch([=](const Progress& progress) -> Delivery {
            return [onDone, result = work(progress)] { onDone(result); };
        });
    }

    // For work that gives no result.
    void perform(const std::function<void()>& work, const std::function<void()>& onDone = [] {});

    void cancel();
    bool isRunning() const { return m_running; }

signals:
    void progressed(int done, int total);
    void failed(const Error& error);

private:
    using Delivery = std::function<void()>;

    void launch(const std::function<Delivery(const Progress&)>& work);

    // A watcher keeps its last result alive, so the delivery is cleared once it has run.
    QFutureWatcher<std::shared_ptr<Delivery>> m_watcher;
    bool m_running = false;
};

} // namespace burnish
