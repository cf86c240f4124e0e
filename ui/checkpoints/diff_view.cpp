#include "ui/checkpoints/diff_view.h"

#include "session/display_text.h"
#include "ui/checkpoints/diff_samples_panel.h"
#include "ui/checkpoints/heat_map.h"
#include "ui/qt_conversions.h"
#include "ui/widgets/factories.h"
#include "ui/widgets/file_dialogs.h"
#include "ui/widgets/tables.h"

#include <QComboBox>
#include <QHeaderView>
#include <QScrollArea>
#include <QTabWidget>
#include <ranges>

namespace burnish {
namespace {

struct Comparison {
    DiffSides sides;
    Diff diff;
    std::vector<SamplePair> pairs;
    std::string notices;
};

Comparison compareFolders(const fs::path& a, const fs::path& b, const fs::path& movedBase,
                          const BackgroundJob::Progress& progress) {
    Comparison result;
    const Notify notify = [&](const Notice& notice) { result.notices += " " + describe(notice); };
    result.sides = openSides(a, b, notify);
    if (!movedBase.empty())
        result.sides.useBase(movedBase);
    result.diff = compare(result.sides, notify, progress);
    result.pairs = savedPairs(result.sides);
    return result;
}

void addCheckpointItems(QComboBox& comboBox, const std::vector<RunSummary>& runs, const fs::path& chosen) {
    for (const RunSummary& run : runs)
        for (const CheckpointSummary& checkpoint : run.checkpoints | std::views::reverse)
            if (checkpoint.isWhole())
                comboBox.addItem(DiffView::tr("Step %L1 of %2").arg(checkpoint.step).arg(toQt(run.name)),
                                 toQt(checkpoint.folder));
    comboBox.setCurrentIndex(std::max(0, comboBox.findData(toQt(chosen))));
}

} // namespace

DiffView::DiffView()
    : m_a(comboBox("A", "A")), m_b(comboBox("B", "B")), m_summary(named(paragraph(), "diffSummary")),
      m_locate(button(tr("Choose the base model…"), "locateBase")), m_results(new QWidget), m_heatMap(new HeatMap),
      m_tabs(new QTabWidget),
      m_tensors(sortableTable(m_tensorRows, {tr("Tensor"), tr("Compared by"), tr("Change")}, "changedTensors")),
      m_samples(new DiffSamplesPanel) {
    m_tensors->setColumnWidth(1, 110);
    m_tensors->sortByColumn(2, Qt::DescendingOrder);
    QTreeView* settings = sortableTable(m_settingRows, {tr("Setting"), "A", "B"}, "changedSettings");
    settings->header()->setSectionResizeMode(QHeaderView::Stretch);
    m_tabs->addTab(m_tensors, {});
    m_tabs->addTab(sortableTable(m_unchangedRows, {tr("Layer")}, "unmovedLayers"), {});
    m_tabs->addTab(settings, {});
    auto* scrolled = new QScrollArea;
    scrolled->setFrameShape(QFrame::NoFrame);
    scrolled->setWidgetResizable(true);
    scrolled->setWidget(m_heatMap);

    QBoxLayout* weights = column({Grow{card(column({label(tr("Change by block"), "heading"), Grow{scrolled}}, 4)), 7},
                                  Grow{card(column({m_tabs})), 5}});
    m_results->setLayout(row({Grow{weights, 2}, Grow{card(column({m_samples})), 1}}));
    QPushButton* back = button(tr("‹ Checkpoints"), "leaveDiff");
    setLayout(padded(column({row({back, label("A", "heading"), Grow{m_a}, label("B", "heading"), Grow{m_b}}), m_summary,
                             row({m_locate, Grow()}), Grow{m_results, 1000}, Grow()},
                            10),
                     pageMargin, 12));

    connect(back, &QPushButton::clicked, this, [this] {
        m_comparing.cancel();
        m_samples->clear();
        emit left();
    });
    for (const QComboBox* side : {m_a, m_b})
        connect(side, &QComboBox::activated, this, [this] { compareChosen(); });
    connect(m_locate, &QPushButton::clicked, this, [this] {
        askForFolder(this, tr("Choose the base model: a diffusers folder"),
                     [this](const fs::path& model) { compareChosen(model); });
    });
    connect(m_heatMap, &HeatMap::tensorClicked, this, &DiffView::selectTensor);
    connect(&m_comparing, &BackgroundJob::progressed, this, [this](int done, int total) {
        m_summary->setText(tr("Comparing tensor %L1 of %L2…").arg(done + 1).arg(total));
    });
    connect(&m_comparing, &BackgroundJob::failed, this, [this](const Error& error) {
        setStyleClass(m_summary, "warning");
        m_locate->setVisible(error.kind() == ErrorKind::BadInput);
        m_summary->setText(toSentence(error.withRemedy()));
    });
}

void DiffView::open(const std::vector<RunSummary>& runs, const fs::path& a, const fs::path& b) {
    m_a->clear();
    m_b->clear();
    m_a->addItem(tr("The base model"), QString());
    addCheckpointItems(*m_a, runs, a);
    addCheckpointItems(*m_b, runs, b);
    setFocus();
    compareChosen();
}

void DiffView::compareChosen(const fs::path& movedBase) {
    m_locate->hide();
    m_results->hide();
    m_samples->clear();
    setStyleClass(m_summary, "quiet");
    m_summary->setText(tr("Checking both sides…"));
    m_comparing.start([movedBase, a = toPath(m_a->currentData().toString()), b = toPath(m_b->currentData().toString())](
                          const auto& progress) { return compareFolders(a, b, movedBase, progress); },
                      [this](const Comparison& comparison) {
                          setStyleClass(m_summary, comparison.notices.empty() ? "quiet" : "warning");
                          m_summary->setText(toSentence(describe(comparison.diff) + comparison.notices));
                          showDiff(comparison.diff);
                          m_samples->showPairs(comparison.sides, comparison.pairs);
                      });
}

void DiffView::showDiff(const Diff& diff) {
    m_heatMap->setBlocks(byBlock(diff.tensors));
    for (QStandardItemModel* rows : {&m_tensorRows, &m_unchangedRows, &m_settingRows})
        rows->setRowCount(0);
    for (const TensorChange& change : diff.tensors)
        m_tensorRows.appendRow({cell(toQt(change.name), m_tensorRows.rowCount()),
                                cell(change.ofAdapters ? tr("Adapter effect") : tr("Weight")),
                                cell(toQt(describeChange(change.relative())), change.relative())});
    for (const std::string& layer : diff.unmovedLayers())
        m_unchangedRows.appendRow(cell(toQt(layer), m_unchangedRows.rowCount()));
    for (const SettingChange& change : diff.settings) {
        const QList<QStandardItem*> cells{cell(toQt(change.key)), cell(toQt(describeValue(change.before))),
                                          cell(toQt(describeValue(change.after)))};
        for (QStandardItem* each : cells)
            each->setToolTip(plainTooltip(each->text()));
        m_settingRows.appendRow(cells);
    }
    m_tabs->setTabText(0, tr("Tensors (%L1)").arg(m_tensorRows.rowCount()));
    m_tabs->setTabText(1, tr("Never moved (%L1)").arg(m_unchangedRows.rowCount()));
    m_tabs->setTabText(2, tr("Settings that differ (%L1)").arg(m_settingRows.rowCount()));
    m_tensors->scrollToTop();
    m_results->show();
}

void DiffView::selectTensor(const QString& name) {
    const QAbstractItemModel& sorted = *m_tensors->model();
    m_tabs->setCurrentWidget(m_tensors);
    m_tensors->setCurrentIndex(sorted.match(sorted.index(0, 0), Qt::DisplayRole, name, 1, Qt::MatchExactly).value(0));
}

} // namespace burnish
