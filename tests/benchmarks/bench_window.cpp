// How the window's thread fares. window.py runs this beside its other measurements.
//   bench_window pan       a run of a million steps is opened, and its charts are dragged
//   bench_window train     the example trains while each view is shown in turn
//   bench_window remote    the same over SSH, with a round trip of 100 ms

#include "runs/metrics_line.h"
#include "support/pause_meter.h"
#include "support/rental.h"
#include "support/studio.h"
#include "support/tiny_run.h"
#include "ui/charts/interactive_step_plot.h"
#include "ui/theme.h"

#include <iostream>
#include <random>

using namespace burnish;
using namespace burnish::testing;

namespace {

constexpr int64_t million = 1'000'000;

void lengthen(const RunFolder& run) {
    // NOLINTNEXTLINE(cert-msc32-c,cert-msc51-cpp,bugprone-random-generator-seed): the same curve each time.
    std::mt19937 generator(1);
    std::lognormal_distribution noise(0.0, 0.4);
    std::ofstream file(run.metrics());
    for (int64_t step = 1; step <= million; ++step) {
        const double level = 0.05 + 1 / std::sqrt(static_cast<double>(step));
        file << formatLine({.step = step,
                            .loss = level * noise(generator),
                            .learningRate = 1e-4,
                            .seconds = 0.1,
                            .validation = step % 1000 == 0 ? std::optional(Validation{level}) : std::nullopt,
                            .groups = {{"unet", noise(generator), 1e-3}}})
             << '\n';
    }
    RunRecord record = run.readRecord();
    record.totalSteps = million;
    run.writeRecord(record);
}

// A frame is a move of the pointer, and all the drawing that follows from it.
std::string drag(InteractiveStepPlot& chart, RunChartsModel& chartState) {
    constexpr size_t frames = 200;
    chartState.zoomTo({0, 0.95 * million});
    QTest::qWait(300);
    const QPoint start(chart.width() / 2, 50);
    QTest::mousePress(&chart, Qt::MiddleButton, {}, start);
    std::vector<double> times;
    while (times.size() < frames) {
        QEventLoop drawn;
        QObject::connect(&chart, &QCustomPlot::afterReplot, &drawn, &QEventLoop::quit);
        QElapsedTimer frame;
        frame.start();
        QTest::mouseMove(&chart, start - QPoint(5 + static_cast<int>(times.size() % 10), 0));
        drawn.exec();
        QCoreApplication::processEvents();
        times.push_back(static_cast<double>(frame.nsecsElapsed()) / 1e6);
    }
    QTest::mouseRelease(&chart, Qt::MiddleButton);
    std::ranges::sort(times);
    return concat(formatFixed(1000 / times[frames / 2], 0), " frames a second, and 95 % of frames within ",
                  formatFixed(times[frames * 95 / 100], 1), " ms");
}

int pan() {
    TinyRun run;
    run.train();
    lengthen(run.folder);
    Studio studio;
    QTest::qWait(2000);
    PauseMeter pauses;
    QElapsedTimer opening;
    opening.start();
    studio.drop(run.folder.root);
    if (!studio.awaitStatus("Stopped") || studio.points() != million)
        return 1;
    std::cout << "A million steps open in " << opening.elapsed() << " ms, with a longest pause of " << pauses.take()
              << " ms\n";
    RunChartsModel& chartState = studio.workspace().run.chartState();
    std::cout << "Panning the loss: " << drag(studio.find<InteractiveStepPlot>("lossPlot"), chartState) << '\n';
    studio.selectTab("runViews", 1);
    std::cout << "Panning all charts in view: " << drag(studio.find<InteractiveStepPlot>("lossChart"), chartState)
              << '\n';
    return 0;
}

int train(const std::optional<SavedMachine>& machine) {
    Studio studio;
    QTest::qWait(2000); // The window's own start is not what is measured.
    studio.workspace().controller.setPlace({machine});
    if (!studio.press("example") || !studio.awaitReady())
        return 1;
    studio.workspace().setup.set("save.every_steps", "25");
    studio.workspace().setup.set("preview.every_steps", "25");
    PauseMeter pauses(5); // A faster tick would itself take a share of a core.
    const Stopwatch starting;
    if (!studio.press("start") || !QTest::qWaitFor([&] { return studio.points() > 0; }, patience))
        return 1;
    std::cout << "Start: longest pause " << pauses.take() << " ms, and " << formatFixed(starting.seconds(), 1)
              << " s to the first step\n";

    const auto watch = [&](const std::string& view, int seconds, const std::function<void()>& turn) {
        QEventLoop loop;
        const auto wait = [&](int milliseconds) {
            QTimer::singleShot(milliseconds, &loop, &QEventLoop::quit);
            loop.exec();
            return pauses.take();
        };
        turn();
        const qint64 turning = wait(500);
        std::cout << view << ": longest pause " << wait(1000 * seconds) << " ms, and " << turning
                  << " ms to turn to it\n";
    };
    for (int tab = 0; const char* view : {"Overview", "Charts", "Samples"})
        watch(view, 15, [&] { studio.selectTab("runViews", tab++); });
    for (const char* page : {"data", "setup", "queue", "checkpoints", "playground"})
        watch(page, 5, [&] { studio.press(page); });
    std::cout << "Meanwhile the run came to step " << studio.points() << '\n';
    return 0;
}

int trainOnRental() {
    Rental rental;
    rental.link.delayMilliseconds = 50;
    return train(SavedMachine{{SshAddress::parse("rental")}});
}

} // namespace

int main(int argc, char** argv) try {
    const QApplication application(argc, argv);
    applyTheme();
    if (QApplication::arguments().contains("remote"))
        return trainOnRental();
    return QApplication::arguments().contains("pan") ? pan() : train({});
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
