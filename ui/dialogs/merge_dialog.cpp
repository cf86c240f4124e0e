#include "ui/dialogs/merge_dialog.h"

#include "core/text.h"
#include "ui/widgets/factories.h"

#include <QBoxLayout>
#include <QComboBox>
#include <QLabel>
#include <QLineEdit>
#include <QPushButton>
#include <QScrollArea>
#include <QSpinBox>

namespace burnish {
namespace {

using enum MergeOp;

struct OperationText {
    QString title;
    QString meaning;
    const char* ending; // The suffix of the new run's name.
};

OperationText operationText(MergeOp kind) {
    const std::map<MergeOp, OperationText> all{
        {Average,
         {MergeDialog::tr("Average them"),
          MergeDialog::tr("The mean of what they have learnt, which is often steadier than any one of them."),
          "average"}},
        {Merge,
         {MergeDialog::tr("Merge them by weight"),
          MergeDialog::tr("What each has learnt, times its weight, all added together."), "merged"}},
        {Resize,
         {MergeDialog::tr("Resize to a lower rank"),
          MergeDialog::tr("A smaller LoRA that keeps as much of the change as its rank can hold."), "resized"}},
        {Extract,
         {MergeDialog::tr("Extract a LoRA"),
          MergeDialog::tr("A small LoRA that comes as near to this full fine-tune as its rank allows."), "extracted"}}};
    return all.at(kind);
}

QString nameOf(const CheckpointSummary& checkpoint) {
    return MergeDialog::tr("%1, step %L2").arg(toQt(runOf(checkpoint.folder).filename())).arg(checkpoint.step);
}

} // namespace

MergeDialog::MergeDialog(QWidget* parent, std::vector<CheckpointSummary> checkpoints, fs::path runs)
    : TaskDialog(parent), m_checkpoints(std::move(checkpoints)), m_runs(std::move(runs)),
      m_about(paragraph({}, "quiet")), m_kind(comboBox(tr("Operation"), "operation")),
      m_rank(spinBox(tr("Rank"), "rank", m_checkpoints.size() > 1 ? 0 : 1, maxRank)), m_out(lineEdit({}, "out")) {
    const bool several = m_checkpoints.size() > 1;
    const MergeOp singleOp = m_checkpoints.front().adaptersOnly ? Resize : Extract;
    for (const MergeOp each : several ? std::vector{Average, Merge} : std::vector{singleOp})
        m_kind->addItem(operationText(each).title, static_cast<int>(each));
    const auto rankNow = static_cast<int>(m_checkpoints.front().rank);
    m_rank->setValue(singleOp == Resize ? rankNow / 2 : 32);
    if (!several && rankNow > 0)
        m_rank->setSuffix(tr(", from %1").arg(rankNow));
    addField(tr("Operation"), m_kind);
    if (several) {
        m_rank->setSpecialValueText(tr("From the sources' ranks"));
        m_rank->setValue(0);
        addField(tr("Weights"), weightFields());
    }
    m_rank->setEnabled(!several || std::ranges::any_of(m_checkpoints, &CheckpointSummary::adaptersOnly));
    addField(tr("Rank"), m_rank);
    addOutputField(tr("New run"), m_out, tr("Choose where the new run goes"));
    layOut(several ? tr("Combine %L1 checkpoints").arg(m_checkpoints.size())
                   : tr("Resize %1").arg(nameOf(m_checkpoints.front())),
           m_about, tr("Create"), [this] { start(); });
    connect(m_kind, &QComboBox::currentIndexChanged, this, &MergeDialog::onKindChanged);
    onKindChanged();
}

QWidget* MergeDialog::weightFields() {
    constexpr int rowHeight = 38;
    QBoxLayout* rows = column({}, 4);
    for (const CheckpointSummary& checkpoint : m_checkpoints) {
        QDoubleSpinBox* weight = m_weights.emplace_back(new QDoubleSpinBox);
        weight->setObjectName(QString("weight%1").arg(m_weights.size()));
        weight->setAccessibleName(tr("Weight of %1").arg(nameOf(checkpoint)));
        weight->setButtonSymbols(QSpinBox::NoButtons);
        weight->setRange(-4, 4);
        weight->setSingleStep(0.1);
        weight->setValue(1);
        rows->addLayout(row({weight, Grow{label(nameOf(checkpoint))}}, 8));
    }
    QScrollArea* area = scrollArea(rows);
    area->setFixedHeight(rowHeight * std::min(5, rows->count()));
    return area;
}

MergeOp MergeDialog::kind() const {
    return static_cast<MergeOp>(m_kind->currentData().toInt());
}

void MergeDialog::onKindChanged() {
    m_about->setText(operationText(kind()).meaning);
    if (!m_out->isModified())
        m_out->setText(
            toQt(m_runs / concat(runOf(m_checkpoints.back().folder).filename(), "-", operationText(kind()).ending)));
}

void MergeDialog::start() {
    MergeRequest request{.kind = kind(), .rank = m_rank->value(), .out = toPath(m_out->text().trimmed())};
    for (size_t index = 0; index < m_checkpoints.size(); ++index) {
        if (const double weight = m_weights.empty() ? 1 : m_weights[index]->value(); weight != 0) {
            request.sources.push_back(m_checkpoints[index].folder);
            request.weights.push_back(weight);
        }
    }
    const auto outPath = std::make_shared<fs::path>();
    const auto work = [=, isDefaultName = !m_out->isModified()](const Notify& notify, const StageProgress& onProgress) {
        MergeRequest resolved = request;
        *outPath = resolved.out = isDefaultName ? unusedName(request.out) : resolvePath(request.out);
        return runMerge(resolved, notify, onProgress).summary;
    };
    perform(work, [=, this] {
        mainButton().setText(tr("Create another"));
        emit created(*outPath);
    });
}

} // namespace burnish
