// How long the window's thread is held while the Checkpoints page lists a folder of runs, and is paged through.
//   bench_page RUNS

#include "support/pause_meter.h"
#include "support/studio.h"
#include "ui/checkpoints/run_tree.h"
#include "ui/theme.h"

#include <QSignalSpy>
#include <iostream>

using namespace burnish;
using namespace burnish::testing;

int main(int argc, char** argv) {
    const QApplication application(argc, argv);
    applyTheme();
    Studio studio(QApplication::arguments().value(1).toStdString());
    const auto& tree = studio.find<RunTree>();
    QTest::qWait(2000); // The window's own start is not what is measured.

    PauseMeter pauses;

    const QSignalSpy listed(tree.model(), &QAbstractItemModel::modelReset);
    QElapsedTimer listing;
    listing.start();
    if (!studio.press("checkpoints") || !QTest::qWaitFor([&] { return !listed.empty(); }, patience))
        return 1;
    const qint64 listedAfter = listing.elapsed();
    QScrollBar& bar = *tree.verticalScrollBar();
    do {
        QTest::qWait(30);
        bar.triggerAction(QScrollBar::SliderPageStepAdd);
    } while (bar.value() < bar.maximum());

    size_t checkpoints = 0;
    for (const RunSummary& run : tree.runs().runs())
        checkpoints += run.checkpoints.size();
    std::cout << checkpoints << " checkpoints listed in " << listedAfter
              << " ms, in the background. The window's longest pause: " << pauses.take() << " ms\n";
    return 0;
}
