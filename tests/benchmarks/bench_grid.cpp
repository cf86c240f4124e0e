// How the window bears a dataset: while it is scanned, while its grid is scrolled, and while it is searched.
//   bench_grid FOLDER

#include "support/pause_meter.h"
#include "support/studio.h"
#include "ui/theme.h"

#include <iostream>
#include <sys/resource.h>

using namespace burnish;
using namespace burnish::testing;

namespace {

// At 60 frames a second. A frame's time is that of scrolling and of painting the whole grid.
std::string scroll(const QAbstractScrollArea& grid, int pixelsPerFrame) {
    constexpr size_t frames = 400;
    std::vector<double> times;
    while (times.size() < frames) {
        QElapsedTimer frame;
        frame.start();
        grid.verticalScrollBar()->setValue(static_cast<int>(times.size()) * pixelsPerFrame);
        grid.viewport()->repaint();
        times.push_back(static_cast<double>(frame.nsecsElapsed()) / 1e6);
        QTest::qWait(std::max(1, 16 - static_cast<int>(frame.elapsed())));
    }
    std::ranges::sort(times);
    return concat(formatFixed(times[frames / 2], 1), " ms a frame, 99 % within ",
                  formatFixed(times[frames * 99 / 100], 1), " ms");
}

} // namespace

int main(int argc, char** argv) {
    const QApplication application(argc, argv);
    applyTheme();
    Studio studio;
    const auto& grid = studio.find<TileView>("images");
    QTest::qWait(2000); // The window's own start is not what is measured.

    PauseMeter pauses;
    QElapsedTimer scanning;
    scanning.start();
    studio.drop(studio.scratch.write(
        "recipe.yaml", concat("resolution: 512\ndata: ", QApplication::arguments().value(1).toStdString())));
    if (!QTest::qWaitFor([&] { return studio.shown<QPushButton>("start") != nullptr; }, 20 * patience))
        return 1;
    QTest::qWait(200);
    std::cout << grid.model()->rowCount() << " images scanned in " << scanning.elapsed() << " ms; longest pause "
              << pauses.take() << " ms\n";
    std::cout << "By the wheel: " << scroll(grid, 60);
    std::cout << "; longest pause " << pauses.take() << " ms\n";
    std::cout << "From top to bottom: " << scroll(grid, grid.verticalScrollBar()->maximum() / 400);
    std::cout << "; longest pause " << pauses.take() << " ms\n";
    studio.find<QLineEdit>("search").setText("tag 7");
    QTest::qWait(1000);
    std::cout << "A search: longest pause " << pauses.take() << " ms\n";

    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    std::cout << "Peak memory: " << formatBytes(1024 * usage.ru_maxrss) << '\n';
    return 0;
}
