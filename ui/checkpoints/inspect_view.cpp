#include "ui/checkpoints/inspect_view.h"

#include "core/text.h"
#include "session/display_text.h"
#include "ui/qt_conversions.h"
#include "ui/theme.h"
#include "ui/widgets/factories.h"
#include "ui/widgets/plot_style.h"
#include "ui/widgets/tables.h"

#include <QLineEdit>
#include <QSortFilterProxyModel>

namespace burnish {
namespace {

constexpr size_t bins = 60;

struct Contents {
    Checkpoint checkpoint;
    std::vector<std::pair<std::string, std::string>> overview;
    std::vector<TensorInfo> tensors;
};

Contents contentsOf(const fs::path& folder) {
    const Checkpoint checkpoint{folder, readManifest(folder), lockForReading(folder)};
    return {checkpoint, overviewOf(checkpoint.manifest), listTensors(folder)};
}

QString twoColumns(const std::vector<std::pair<std::string, std::string>>& rows) {
    QString html;
    for (const auto& [name, value] : rows)
        html += QString("<tr><td style='font-weight: 600; padding: 1px 14px 1px 0; white-space: pre'>%1</td><td "
                        "style='padding: 1px 0'>%2</td></tr>")
                    .arg(toQt(name).toHtmlEscaped(), toQt(value).toHtmlEscaped());
    return "<table cellspacing='0'>" + html + "</table>";
}

} // namespace

InspectView::InspectView()
    : m_title(label({}, "title")), m_overview(paragraph()),
      m_table(sortableTable(m_rows, {tr("Tensor"), tr("File"), tr("Shape"), tr("Type")}, "storedTensors")),
      m_name(paragraph({}, "heading")), m_stats(named(paragraph(), "facts")),
      m_plot(named(styledPlot(), "histogram", tr("Histogram"))), m_bars(new QCPBars(m_plot->xAxis, m_plot->yAxis)) {
    m_title->setMinimumWidth(1);
    for (QLabel* each : {m_overview, m_stats})
        each->setTextFormat(Qt::RichText);
    m_table->setColumnWidth(1, 72);
    m_table->setColumnWidth(2, 124);
    m_table->setColumnWidth(3, 44);
    m_plot->setMinimumHeight(110);
    m_bars->setPen(Qt::NoPen);
    followTheme(this, [this] { m_bars->setBrush(colour::series); });

    auto* filter = new QLineEdit;
    filter->setPlaceholderText(tr("Find a tensor"));
    filter->setClearButtonEnabled(true);
    QPushButton* back = button(tr("‹ Checkpoints"), "leaveInspection");
    QBoxLayout* right = column({Grow{card(column({m_name, m_stats, Grow{m_plot}}, 8))},
                                card(column({label(tr("This checkpoint"), "heading"), m_overview}, 6))});
    setLayout(padded(column(
        {row({back, Grow{m_title}}), Grow{row({Grow{card(column({filter, Grow{m_table}}, 6)), 2}, Grow{right, 1}})}})));

    connect(back, &QPushButton::clicked, this, [this] {
        m_listing.cancel();
        m_readLock.reset();
        emit left();
    });
    connect(filter, &QLineEdit::textChanged, qobject_cast<QSortFilterProxyModel*>(m_table->model()),
            &QSortFilterProxyModel::setFilterFixedString);
    connect(m_table->selectionModel(), &QItemSelectionModel::currentRowChanged, this, &InspectView::examineCurrent);
    connect(&m_listing, &BackgroundJob::failed, this, &InspectView::left);
    for (const BackgroundJob* job : {&m_listing, &m_examining})
        connect(job, &BackgroundJob::failed, this, &InspectView::failed);
}

void InspectView::inspect(const fs::path& checkpoint) {
    m_title->setText(tr("Reading…"));
    m_table->setFocus();
    m_overview->clear();
    m_rows.setRowCount(0);
    examineCurrent();
    m_listing.start([checkpoint](const auto&) { return contentsOf(checkpoint); },
                    [this](const Contents& contents) {
                        m_tensors = contents.tensors;
                        m_readLock = contents.checkpoint.readLock;
                        m_title->setText(tr("%1, step %L2")
                                             .arg(toQt(runOf(contents.checkpoint.folder).filename()))
                                             .arg(contents.checkpoint.manifest.step));
                        m_overview->setText(twoColumns(contents.overview));
                        for (const TensorInfo& tensor : m_tensors) {
                            const qlonglong values =
                                std::accumulate(tensor.shape.begin(), tensor.shape.end(), 1LL, std::multiplies());
                            m_rows.appendRow(
                                {cell(toQt(tensor.name), m_rows.rowCount()), cell(toQt(tensor.file.stem())),
                                 cell(toQt(describeShape(tensor.shape)), values), cell(toQt(tensor.type))});
                        }
                        m_table->setCurrentIndex(m_table->model()->index(0, 0));
                    });
}

void InspectView::examineCurrent() {
    m_examining.cancel();
    const QModelIndex current = m_table->currentIndex().siblingAtColumn(0);
    m_name->setText(current.isValid() ? current.data().toString().replace(".", ".\u200b") : tr("Select a tensor"));
    if (!current.isValid()) {
        m_stats->clear();
        m_bars->data()->clear();
        m_plot->replot(QCustomPlot::rpQueuedReplot);
        return;
    }
    m_examining.start([tensor = m_tensors.at(current.data(orderRole).toInt())](
                          const auto&) { return readTensorStats({tensor}, bins).front(); },
                      [this](const TensorStats& stats) { showStats(stats); });
}

void InspectView::showStats(const TensorStats& stats) {
    m_stats->setText(twoColumns(
        {{"Values", concat(stats.values, ", of which ", stats.zeros, " zero and ", stats.nonFinite, " not finite")},
         {"Range", concat(formatShort(stats.min), " to ", formatShort(stats.max))},
         {"Mean", formatShort(stats.mean)},
         {"Standard deviation", formatShort(stats.deviation)},
         {"Norm", formatShort(stats.norm)}}));
    const double span = stats.max > stats.min ? stats.max - stats.min : 1;
    const double width = span / bins;
    m_bars->data()->clear();
    m_bars->setWidth(0.85 * width);
    for (size_t bin = 0; bin < bins; ++bin)
        m_bars->addData(stats.min + (static_cast<double>(bin) + 0.5) * width,
                        static_cast<double>(stats.histogram[bin]));
    m_plot->xAxis->setRange(stats.min - width, stats.min + span + width);
    m_plot->yAxis->setRange(0, 1.05 * static_cast<double>(std::max<int64_t>(1, std::ranges::max(stats.histogram))));
    m_plot->replot(QCustomPlot::rpQueuedReplot);
}

} // namespace burnish
