#include "support/support.h"
#include "ui/charts/chart_csv.h"
#include "ui/charts/interactive_step_plot.h"
#include "ui/theme.h"

using namespace burnish;
using namespace burnish::testing;

class TestCurves : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void initTestCase();
    void smoothingStartsAtTheFirstValue();
    void anAxisKeepsToOneNotation();
    void aSpikeSurvivesAndZoomingShowsEveryPoint();
    void newPointsNeverUndoAZoom();
    void theScaleFollowsTheLossUntilChosen();
    void theSmoothedLineLiesOverAFaintRawOne();
    void theWheelZoomsOnlyWithCtrl();
    void textStaysTextInASpreadsheet_data();
    void textStaysTextInASpreadsheet();
    void aTableHasEveryStep();
};

namespace {

RunHistory historyOf(int64_t steps, const std::function<double(int64_t)>& loss) {
    RunHistory history(RunStarted{.folder = "=run", .totalSteps = 2 * steps});
    for (int64_t step = 1; step <= steps; ++step)
        history.add(StepMetrics{.step = step, .loss = loss(step), .seconds = 0.5});
    return history;
}

} // namespace

void TestCurves::initTestCase() {
    applyTheme();
}

void TestCurves::smoothingStartsAtTheFirstValue() {
    Curve curve;
    curve.add(1, 4);
    QCOMPARE(curve.smoothed(0.5).back(), 4.0);
    curve.add(2, NAN);
    curve.add(3, 1);
    QCOMPARE(curve.smoothed(0.5).back(), 2.0); // (0.5 * 4 + 1) / 1.5
    QCOMPARE(curve.smoothed(0).back(), 1.0);
    QCOMPARE(curve.nonFiniteSteps().front(), 2.0);
}

void TestCurves::anAxisKeepsToOneNotation() {
    const auto labelsUpTo = [](double highest) {
        const RunHistory history =
            historyOf(100, [=](int64_t step) { return highest * static_cast<double>(step) / 100; });
        RunChartsModel chartState(history);
        InteractiveStepPlot chart(chartState, Metric::Loss);
        chart.resize(600, 300);
        chart.replot();
        return chart.yAxis->tickVectorLabels().join(" ");
    };
    VERIFY_CONTAINS(labelsUpTo(2.5e-4), "5e-5 1e-4 1.5e-4");
    VERIFY_CONTAINS(labelsUpTo(2.5), "0.5 1 1.5");
}

void TestCurves::aSpikeSurvivesAndZoomingShowsEveryPoint() {
    const RunHistory history =
        historyOf(50'000, [](int64_t step) { return step == 31'337 ? 90 : 1 + static_cast<double>(step % 7) / 10; });
    RunChartsModel chartState(history);
    InteractiveStepPlot chart(chartState, Metric::Loss);
    chart.resize(600, 300);
    chart.replot();
    bool found = false;
    QVERIFY(chart.graph(0)->dataCount() <= 604);
    QCOMPARE(chart.graph(0)->getValueRange(found), QCPRange(1, 90));
    QVERIFY(chart.yAxis->range().upper > 90);

    chartState.setSettings({.ignoresOutliers = true});
    chart.replot();
    QVERIFY(chart.yAxis->range().upper < 2);

    chartState.zoomTo({31'300, 31'400});
    chart.replot();
    QVERIFY(chart.graph(0)->dataCount() > 100);
    QCOMPARE(chart.graph(0)->dataMainKey(50) - chart.graph(0)->dataMainKey(0), 50.0);
}

void TestCurves::newPointsNeverUndoAZoom() {
    RunHistory history = historyOf(100, [](int64_t) { return 1; });
    RunChartsModel chartState(history);
    InteractiveStepPlot chart(chartState, Metric::Loss);
    chart.resize(600, 300);
    chart.replot();
    const auto at = [&](double step) { return QPoint(qRound(chart.xAxis->coordToPixel(step)), 100); };
    QTest::mousePress(&chart, Qt::LeftButton, {}, at(20));
    QTest::mouseMove(&chart, at(60));
    QTest::mouseRelease(&chart, Qt::LeftButton, {}, at(60));
    const Span zoomed = chartState.view();
    QCOMPARE(qRound(zoomed.from), 20);
    QCOMPARE(qRound(zoomed.to), 60);

    history.add(StepMetrics{.step = 101, .loss = 2});
    chart.replot();
    QVERIFY(chartState.view() == zoomed && chart.xAxis->range().upper < 62);
    QTest::keyClick(&chart, Qt::Key_Right, Qt::ShiftModifier);
    QCOMPARE(qRound(chartState.view().from), 24);
    QTest::keyClick(&chart, Qt::Key_0);
    QVERIFY(!chartState.isZoomed());

    chartState.setSettings({.byTime = true});
    QCOMPARE(chartState.view().to, 50.0);
    QCOMPARE(history.stepAt(10), 20.0);
}

void TestCurves::theScaleFollowsTheLossUntilChosen() {
    RunHistory history(RunStarted{.firstValLoss = 1});
    RunChartsModel chartState(history);
    history.add(StepMetrics{.step = 1, .validation = Validation{0.2}});
    InteractiveStepPlot chart(chartState, Metric::Loss);
    const auto scale = [&] {
        chart.replot();
        return chart.yAxis->scaleType();
    };
    QCOMPARE(scale(), QCPAxis::stLinear);
    history.add(StepMetrics{.step = 2, .validation = Validation{0.05}});
    QCOMPARE(scale(), QCPAxis::stLogarithmic);
    chartState.setSettings({.logarithmic = {{Metric::Loss, false}}});
    QCOMPARE(scale(), QCPAxis::stLinear);
}

void TestCurves::theSmoothedLineLiesOverAFaintRawOne() {
    const RunHistory history = historyOf(4, [](int64_t step) { return step == 4 ? 3.0 : 1.0; });
    RunChartsModel chartState(history);
    chartState.setSettings({.normalisesLossByTimestep = false});
    InteractiveStepPlot chart(chartState, Metric::Loss);
    chart.replot();
    const QCPGraph& raw = *chart.graph(0);
    const QCPGraph& smoothed = *chart.graph(1);
    QCOMPARE(raw.dataMainValue(3), 3.0);
    QVERIFY(smoothed.dataMainValue(3) > 1 && smoothed.dataMainValue(3) < 2);
    QVERIFY(raw.pen().color().alpha() < smoothed.pen().color().alpha());
    QVERIFY(raw.layer()->index() < smoothed.layer()->index());
}

void TestCurves::theWheelZoomsOnlyWithCtrl() {
    const RunHistory history = historyOf(100, [](int64_t) { return 1.0; });
    RunChartsModel chartState(history);
    InteractiveStepPlot chart(chartState, Metric::Loss);
    chart.replot();
    const auto viewAfterTurning = [&](Qt::KeyboardModifiers modifiers) {
        QWheelEvent turn(chart.rect().center(), {}, {}, {0, 120}, Qt::NoButton, modifiers, Qt::NoScrollPhase, false);
        QApplication::sendEvent(&chart, &turn);
        return chartState.view().size();
    };
    const double whole = chartState.view().size();
    QCOMPARE(viewAfterTurning(Qt::NoModifier), whole);
    QCOMPARE(viewAfterTurning(Qt::ControlModifier), 0.8 * whole);
}

void TestCurves::textStaysTextInASpreadsheet_data() {
    QTest::addColumn<QString>("text");
    QTest::addColumn<QString>("cell");
    QTest::newRow("a word") << "unet" << R"("unet")";
    QTest::newRow("a quote and a comma") << R"(a "b", c)" << R"("a ""b"", c")";
    for (const char* risky : {"=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "007", "1e5", "2026-12-01", "TRUE", "March-1"})
        QTest::newRow(risky) << risky << QString(R"("'%1")").arg(risky);
}

void TestCurves::textStaysTextInASpreadsheet() {
    QFETCH(const QString, text);
    QFETCH(const QString, cell);
    QCOMPARE(csvText(text), cell.toStdString());
}

void TestCurves::aTableHasEveryStep() {
    const RunHistory history = historyOf(3, [](int64_t step) { return step == 2 ? INFINITY : 0.25; });
    RunChartsModel chartState(history);
    chartState.setSettings({.normalisesLossByTimestep = false});
    QCOMPARE(csvOf(chartState, Metric::Loss)(), R"(run,measure,group,step,seconds,value
"'=run","Loss","",1,0.500,0.25
"'=run","Loss","",2,1.000,nan
"'=run","Loss","",3,1.500,0.25
)");
}

REGISTER_SUITE(TestCurves)
#include "test_curves.moc"
