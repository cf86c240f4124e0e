#pragma once

#include "core/error.h"

#include <QFutureWatcher>
#include <QObject>
#include <functional>
#include <memory>

namespace burnish {

// Runs work off the window's thread and hands its result back on it. Starting again supersedes what is running, whose
// result is then dropped.
class BackgroundJob : public QObject {
    Q_OBJECT

public:
    // The work may call this now and then. It throws once the work is superseded.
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

    // It keeps its last result, so that is emptied once it is used.
    QFutureWatcher<std::shared_ptr<Delivery>> m_watcher;
    bool m_running = false;
};

} // namespace burnish
