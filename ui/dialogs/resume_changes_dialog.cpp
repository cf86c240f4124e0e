#include "ui/dialogs/resume_changes_dialog.h"

#include "core/text.h"
#include "session/display_text.h"
#include "ui/dialogs/dialog.h"
#include "ui/qt_conversions.h"
#include "ui/theme.h"
#include "ui/widgets/plot_style.h"

namespace burnish {
namespace {

void addCurve(QCustomPlot& plot, const std::vector<LearningRatePoint>& rates, const QString& name, const QPen& pen) {
    QCPGraph* graph = plot.addGraph();
    graph->setName(name);
    graph->setPen(pen);
    for (const LearningRatePoint& point : rates)
        graph->addData(static_cast<double>(point.step), point.rate);
}

QCustomPlot* ratePlot(const ResumeChangesFound& changes) {
    QCustomPlot* plot = named(styledPlot(), "rates");
    useIntegerXAxis(*plot, QCustomPlot::tr("Step"));
    plot->setAccessibleName(QDialog::tr("Learning rate by step"));
    plot->setMinimumHeight(230);
    addCurve(*plot, changes.plannedLearningRates, QDialog::tr("As planned"), QPen(colour::disabled, 2, Qt::DashLine));
    addCurve(*plot, changes.newLearningRates, QDialog::tr("From step %L1").arg(changes.step + 1),
             QPen(colour::series, 2));
    plot->rescaleAxes();
    plot->xAxis->setRangeLower(0);
    plot->yAxis->setRange(0, plot->yAxis->range().upper * 1.1);
    plot->legend->setVisible(true);
    plot->legend->setBorderPen(Qt::NoPen);
    plot->legend->setFont(plot->xAxis->tickLabelFont());
    return plot;
}

} // namespace

QDialog* resumeChangesDialog(QWidget* parent, const ResumeChangesFound& changes) {
    QLabel* list = named(paragraph(toSentence(join(describe(changes), "\n"))), "changes");
    QBoxLayout* content = column({list});
    if (!changes.newLearningRates.empty())
        content->addWidget(card(column({label(QDialog::tr("Learning rate"), "heading"), Grow{ratePlot(changes)}}, 4)),
                           1);
    return choiceDialog(parent, QDialog::tr("Resume from step %L1 with these changes?").arg(changes.step), content,
                        {{QDialog::tr("Resume"), "confirm"}});
}

} // namespace burnish
