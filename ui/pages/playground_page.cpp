#include "ui/pages/playground_page.h"

#include "core/text.h"
#include "data/sources/file_names.h"
#include "ui/data/drop_targets.h"
#include "ui/playground/playground_form.h"
#include "ui/widgets/factories.h"
#include "ui/widgets/file_dialogs.h"
#include "ui/widgets/image_viewer.h"
#include "ui/widgets/sample_grid_view.h"
#include "ui/widgets/tile_view.h"
#include <QDropEvent>

namespace burnish {

PlaygroundPage::PlaygroundPage(RunLibrary& library)
    : m_library(&library), m_form(new PlaygroundForm(library)),
      m_table(named(new SampleGridView, "sheet", tr("The images that are compared"))),
      m_viewer(named(new ImageViewer, "playViewer", tr("The chosen image"))),
      m_status(named(paragraph(), "sheetStatus")),
      m_runName(named(elidedLabel("heading", Qt::ElideMiddle), "chosenRun")),
      m_title(named(elidedLabel("quiet", Qt::ElideRight), "chosenImage")),
      m_stop(button(tr("Stop generating"), "stopGenerating")), m_saveSheet(button(tr("Save sheet…"), "saveSheet")),
      m_save(button(tr("Save…"), "saveImage")), m_pin(button(tr("Pin"), "pinWinner")),
      m_export(button(tr("Export…"), "exportWinner")), m_enlarge(button(tr("Enlarge"), "enlarge", "chip")) {
    m_form->setFixedWidth(288);
    setAcceptDrops(true);
    for (QWidget* field : m_form->findChildren<QWidget*>()) // A text field would take an image's path as text.
        field->setAcceptDrops(false);
    addWidget(emptyView(tr("No checkpoint to generate with yet"),
                        tr("Once a run has saved a checkpoint, try it here with any prompt.")));
    addWidget(
        widgetWithLayout(padded(row({m_form, Grow{splitter("playgroundSplit", sheetCard(), 7, viewerCard(), 3)}}))));

    connect(&library, &RunLibrary::listed, this, [this](const std::vector<RunSummary>& runs) {
        setCurrentIndex(m_form->hasRuns() ? 1 : 0);
        m_sheet.setRunNames([this](const fs::path& run) { return m_library->nameOf(run); });
        if (std::ranges::count(runs, RunStatus::Training, &RunSummary::status) > 0)
            m_poll.start();
    });
    connect(m_form, &PlaygroundForm::submitted, this,
            [this](const XyGrid& grid) { m_sheet.generate(grid, m_table->size()); });
    connect(&m_sheet, &XyGridModel::changed, this, &PlaygroundPage::showSheet);
    connect(&m_sheet, &XyGridModel::modelReset, this, [this] { m_table->setCurrentIndex(m_sheet.index(0, 0)); });
    connect(m_table->selectionModel(), &QItemSelectionModel::currentChanged, this, &PlaygroundPage::showSheet);
    connect(m_form, &PlaygroundForm::failed, this, &PlaygroundPage::failed);
    connect(&m_saving, &BackgroundJob::failed, this, &PlaygroundPage::failed);
    showSheet();
}

QWidget* PlaygroundPage::sheetCard() {
    m_table->setModel(&m_sheet);
    connect(m_stop, &QPushButton::clicked, &m_sheet, &XyGridModel::stop);
    connect(m_saveSheet, &QPushButton::clicked, this, [this] { save(m_sheet.asImage(), tr("sheet")); });
    return card(column({Grow{m_table}, row({Grow{m_status}, m_stop, m_saveSheet}, 8)}, 8));
}

QWidget* PlaygroundPage::viewerCard() {
    m_pin->setToolTip(tr("Pins the checkpoint, so that it is never pruned, and notes the strength on it"));
    connect(m_save, &QPushButton::clicked, this,
            [this] { save(m_sheet.imageAt(m_table->currentIndex()), m_runName->text() + " " + m_title->text()); });
    connect(m_pin, &QPushButton::clicked, this, &PlaygroundPage::pinWinner);
    connect(m_export, &QPushButton::clicked, this, [this] {
        emit exportRequested(m_sheet.checkpointOf(m_table->currentIndex()).folder,
                             m_sheet.imageAt(m_table->currentIndex()));
    });
    QWidget* arrows =
        widgetWithLayout(row({choiceButton({tr("Previous"), "previousImage", [this] { selectNeighbour(-1); }}),
                              choiceButton({tr("Next"), "nextImage", [this] { selectNeighbour(1); }})},
                             6));
    arrows->hide();
    m_enlarge->setCheckable(true);
    m_enlarge->setToolTip(
        tr("Gives the image the whole page. The wheel zooms, and the zoom stays from image to image"));
    connect(m_table, &SampleGridView::doubleClicked, m_enlarge, &QPushButton::click);
    connect(m_enlarge, &QPushButton::toggled, this, [this, arrows](bool isLarge) {
        m_form->setHidden(isLarge);
        m_table->parentWidget()->setHidden(isLarge);
        arrows->setVisible(isLarge);
        m_enlarge->setText(isLarge ? tr("Back to the grid") : tr("Enlarge"));
    });
    return card(column({row({Grow{column({m_runName, m_title}, 0)}, m_enlarge}, 4), Grow{m_viewer},
                        row({arrows, Grow(), m_save, m_pin, m_export}, 6)},
                       8));
}

void PlaygroundPage::hideEvent(QHideEvent*) {
    if (!m_sheet.isGenerating())
        releaseModel();
}

// Anything else goes on to the window, which opens it.
void PlaygroundPage::dragEnterEvent(QDragEnterEvent* event) {
    const std::vector<fs::path> paths = localPaths(*event->mimeData());
    const auto isImage = [](const fs::path& path) { return kindByName(path.string()) == FileKind::Image; };
    if (m_form->hasRuns() && !paths.empty() && std::ranges::all_of(paths, isImage))
        dragMoveEvent(event);
}

void PlaygroundPage::dragMoveEvent(QDragMoveEvent* event) {
    event->setDropAction(Qt::CopyAction); // After a move, a file manager would delete the file.
    event->accept();
}

void PlaygroundPage::dropEvent(QDropEvent* event) {
    event->setDropAction(Qt::CopyAction);
    event->accept();
    m_form->addReferences(localPaths(*event->mimeData()));
}

void PlaygroundPage::compare(const std::vector<fs::path>& runsOrCheckpoints) {
    m_enlarge->setChecked(false);
    m_form->compare(runsOrCheckpoints);
}

// In reading order, and round the ends.
void PlaygroundPage::selectNeighbour(int offset) {
    const int count = m_sheet.grid().imageCount();
    const int columns = m_sheet.columnCount();
    const int place =
        (m_table->currentIndex().row() * columns + m_table->currentIndex().column() + offset + count) % count;
    m_table->setCurrentIndex(m_sheet.index(place / columns, place % columns));
}

void PlaygroundPage::showSheet() {
    const int all = m_sheet.grid().imageCount();
    setStyleClass(m_status, m_sheet.failure() ? "invalid" : "quiet");
    if (m_sheet.failure())
        m_status->setText(toSentence(m_sheet.failure()->withRemedy()));
    else if (m_sheet.isGenerating())
        m_status->setText(tr("Generating %L1 of %L2…").arg(m_sheet.generatedCount() + 1).arg(all));
    else
        m_status->setText(all == 0 ? tr("Press Generate, or Contact sheet.")
                                   : tr("Generated %L1 of %L2.").arg(m_sheet.generatedCount()).arg(all));
    m_stop->setVisible(m_sheet.isGenerating());
    m_saveSheet->setVisible(!m_sheet.isGenerating());
    m_saveSheet->setEnabled(m_sheet.generatedCount() > 0);

    const QModelIndex current = m_table->currentIndex();
    m_viewer->setImages(m_sheet.shownAt(current));
    m_viewer->setReference(paddedLike(m_sheet.referenceAt(current), m_viewer->image().size()));
    m_viewer->setTitles(m_viewer->reference().isNull() ? QString() : tr("Result"), {});
    m_runName->setText(m_sheet.isInGrid(current) ? m_sheet.checkpointOf(current).runName : tr("No image yet"));
    m_title->setText(m_sheet.isInGrid(current) ? m_sheet.titleOf(current) : QString());
    m_enlarge->setEnabled(m_sheet.generatedCount() > 0);
    for (QPushButton* each : {m_save, m_pin, m_export})
        each->setEnabled(!m_viewer->image().isNull());
}

void PlaygroundPage::save(const QImage& image, const QString& name) {
    askForFile(this, tr("Save the image"), tr("Images (*.png)"), toFileName(name.toLower()) + ".png",
               [this, image](const fs::path& file) { m_saving.perform([=] { savePng(file, image); }); });
}

void PlaygroundPage::pinWinner() {
    const fs::path checkpoint = m_sheet.checkpointOf(m_table->currentIndex()).folder;
    const QString title = m_title->text();
    m_saving.perform(
        [checkpoint, note = "Winner: " + title.toStdString()] {
            const Notes existing = readNotes(checkpoint);
            const bool mayReplace = existing.text.empty() || existing.isAutomatic; // A note that the user wrote stays.
            writeNotes(checkpoint, {true, mayReplace ? note : existing.text, mayReplace});
        },
        [this, title] {
            m_status->setText(tr("Pinned: %1.").arg(title));
            m_library->refresh();
        });
}

} // namespace burnish
