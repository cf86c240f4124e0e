#include "ui/train/samples_view.h"

#include "session/display_text.h"
#include "ui/qt_conversions.h"
#include "ui/run_controller.h"
#include "ui/theme.h"
#include "ui/train/export_step_button.h"
#include "ui/widgets/factories.h"
#include "ui/widgets/image_viewer.h"
#include "ui/widgets/sample_grid_view.h"
#include "ui/widgets/tile_view.h"

#include <QSlider>
#include <QStandardItemModel>

namespace burnish {

SamplesView::SamplesView(SampleModel& model, RunController& controller)
    : m_model(&model), m_table(named(new SampleGridView, "sampleGrid", tr("Samples by prompt and step"))),
      m_empty(centred(
          paragraph(tr("No samples yet. While a run trains, add a prompt below to have it sampled."), "quiet"))),
      m_prompt(named(elidedLabel("heading", Qt::ElideRight), "chosenPrompt")),
      m_scores(named(elidedLabel("quiet", Qt::ElideRight), "chosenScores")),
      m_viewer(named(new ImageViewer, "viewer", tr("The chosen sample"))),
      m_mode(comboBox(tr("How they are compared"), "viewerMode", {tr("Side by side"), tr("Wipe"), tr("Difference")})),
      m_against(comboBox(tr("What it is compared with"), "against",
                         {tr("Nearest"), tr("Target"), tr("Step 0"), tr("Reference")})),
      m_wipe(m_viewer->makeWipeSlider(tr("Wipe"), "sampleWipe")),
      m_time(named(new QSlider(Qt::Horizontal), "time", tr("Step"))), m_export(new ExportStepButton("exportStep")) {
    m_table->setModel(&model);
    setLayout(column({splitter("sampleSplit", gridCard(controller), 6, viewerCard(), 5)}));

    connect(m_table->selectionModel(), &QItemSelectionModel::currentChanged, this, &SamplesView::showChosen);
    connect(&model, &SampleModel::dataChanged, this, &SamplesView::showChosen);
    connect(&model, &SampleModel::checkpointsChanged, this, &SamplesView::showChosen);
    connect(m_export, &ExportStepButton::exportRequested, this, &SamplesView::exportRequested);
    connect(&model, &SampleModel::modelReset, this, &SamplesView::showChosen);
    connect(&model, &SampleModel::modelReset, this, &SamplesView::showPinnedTitles);
    connect(&model, &SampleModel::rowsInserted, this, &SamplesView::showPinnedTitles);
    connect(&model, &SampleModel::columnsInserted, this,
            [this](const QModelIndex&, int first, int last) { followNewest(first, last); });
    connect(&model, &SampleModel::rowsInserted, this,
            [this](const QModelIndex&, int row) { choose(row, m_model->columnCount() - 1); });
    showPinnedTitles();
    showChosen();
}

void SamplesView::showPinnedTitles() {
    m_table->setPinnedTitles(
        QStringList{tr("Reference"), tr("Step 0"), tr("Target")}.sliced(m_model->hasReferences() ? 0 : 1));
}

QWidget* SamplesView::gridCard(RunController& controller) {
    QLineEdit* prompt = lineEdit(tr("Another prompt, sampled from now on"), "newPrompt");
    prompt->setMaxLength(4000);
    QPushButton* add = button(tr("Add prompt"), "addPrompt");
    const auto enable = [=, &controller] {
        prompt->setEnabled(controller.acceptsCommands());
        add->setEnabled(controller.acceptsCommands() && !prompt->text().trimmed().isEmpty());
    };
    connect(&controller, &RunController::stateChanged, this, enable);
    connect(prompt, &QLineEdit::textChanged, this, enable);
    connect(prompt, &QLineEdit::returnPressed, add, &QPushButton::click);
    connect(add, &QPushButton::clicked, this, [=, &controller] {
        controller.ask({TrainerCommand::Kind::AddPrompt, prompt->text().trimmed().toStdString()});
        prompt->clear();
    });
    enable();
    return card(column({Grow{m_table}, Grow{m_empty}, row({Grow{prompt}, add}, 8)}, 8));
}

QWidget* SamplesView::viewerCard() {
    m_time->setPageStep(5);
    m_wipe->hide();
    m_mode->setMinimumWidth(130);
    m_against->setMinimumWidth(110);
    QPushButton* out = button("−", "zoomOut", "chip");
    QPushButton* in = button("+", "zoomIn", "chip");
    QLabel* zoom = centred(label("1×", "quiet"));
    zoom->setMinimumWidth(36);
    out->setAccessibleName(tr("Zoom out"));
    in->setAccessibleName(tr("Zoom in"));

    connect(out, &QPushButton::clicked, this, [this] { m_viewer->zoomBy(0.5); });
    connect(in, &QPushButton::clicked, this, [this] { m_viewer->zoomBy(2); });
    connect(m_viewer, &ImageViewer::zoomed, zoom,
            [zoom](double times) { zoom->setText(QString("%L1×").arg(times, 0, 'g', 2)); });
    connect(m_mode, &QComboBox::currentIndexChanged, this, [this](int index) {
        const auto mode = static_cast<ImageViewer::Mode>(index);
        m_viewer->setMode(mode);
        m_wipe->setVisible(mode == ImageViewer::Mode::Wipe);
    });
    connect(m_against, &QComboBox::activated, this, [this](int index) {
        m_chosenAgainst = index;
        showChosen();
    });
    connect(m_time, &QSlider::valueChanged, this, [this](int column) { choose(-1, column); });
    return card(column({column({m_prompt, m_scores}, 0),
                        row({m_mode, m_against, Grow{m_wipe, 100}, Grow(), row({out, zoom, in}, 0)}, 8), Grow{m_viewer},
                        row({label(tr("Step"), "quiet"), Grow{m_time}, m_export})},
                       8));
}

void SamplesView::choose(int row, int column) {
    const QModelIndex current = m_table->currentIndex();
    m_table->setCurrentIndex(m_model->index(row >= 0 ? row : std::max(0, current.row()),
                                            column >= 0 ? column : std::max(0, current.column())));
}

// Selects the newest step, unless the user has gone back to an earlier one.
void SamplesView::followNewest(int first, int last) {
    const QModelIndex current = m_table->currentIndex();
    if (!current.isValid() || (last + 1 == m_model->columnCount() && current.column() + 1 == first))
        choose(-1, m_model->columnCount() - 1);
    showChosen();
}

void SamplesView::showChosen() {
    const QModelIndex current = m_table->currentIndex();
    const bool hasSamples = m_model->rowCount() > 0 && m_model->columnCount() > 0;
    m_table->setVisible(hasSamples);
    m_empty->setVisible(!hasSamples);
    m_viewer->parentWidget()->setVisible(hasSamples);
    if (!current.isValid())
        return;
    m_table->setColumnHidden(0, m_model->stepOf(0) == 0 && m_model->columnCount() > 1); // It is pinned.

    const QSignalBlocker blocker(m_time);
    m_time->setRange(0, m_model->columnCount() - 1);
    m_time->setValue(current.column());
    const int64_t step = m_model->stepOf(current.column());
    m_export->setStep(step, m_model->checkpoints().contains(step));
    const SampleModel::Sample sample = m_model->sampleAt(current.row(), current.column());
    showAgainst(sample, current);
    m_prompt->setText(m_model->promptOf(current.row()).isEmpty() ? tr("No caption") : m_model->promptOf(current.row()));
    m_prompt->setToolTip(plainTooltip(m_prompt->text()));
    const QString scores = toQt(describeFully(sample.scores));
    m_scores->setText(scores.section('\n', 0, 0));
    m_scores->setToolTip(scores.isEmpty() ? QString() : plainTooltip(scores));
}

void SamplesView::showAgainst(const SampleModel::Sample& sample, const QModelIndex& index) {
    enum Other : std::uint8_t { Nearest, Target, Start, Reference }; // In the order of the box.
    const std::array others{paddedLike(sample.nearestImage, sample.image.size()), m_model->targetOf(index.row()),
                            m_model->startOf(index.row()),
                            paddedLike(m_model->referenceOf(index.row()), sample.image.size())};
    int against = m_chosenAgainst.value_or(sample.scores.leadsWithLikeness() ? Nearest : Target);
    while (against != Start && others.at(against).isNull())
        against += against < Start ? 1 : -1;
    for (const Other item : {Nearest, Target, Reference})
        qobject_cast<QStandardItemModel*>(m_against->model())->item(item)->setEnabled(!others.at(item).isNull());
    m_against->setCurrentIndex(against);
    m_mode->setEnabled(!others.at(against).isNull());
    m_viewer->setImages(sample.image, others.at(against));
    m_viewer->setReference(against == Reference ? QImage() : others.at(Reference));
    m_viewer->setTitles(tr("Step %L1").arg(m_model->stepOf(index.column())), m_against->currentText());
}

} // namespace burnish
