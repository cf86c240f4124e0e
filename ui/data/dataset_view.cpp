#include "ui/data/dataset_view.h"

#include "core/text.h"
#include "data/dataset_report.h"
#include "ui/data/bucket_chart.h"
#include "ui/data/bulk_edit_bar.h"
#include "ui/data/caption_editor.h"
#include "ui/data/dataset_cards.h"
#include "ui/data/filter_bar.h"
#include "ui/data/image_details.h"
#include "ui/data/image_grid.h"
#include "ui/data/tag_list.h"
#include "ui/data/unpaired_view.h"
#include "ui/qt_conversions.h"
#include "ui/widgets/factories.h"

#include <QPlainTextEdit>
#include <QStackedWidget>
#include <QTabWidget>
#include <ranges>

namespace burnish {
namespace {

void appendSection(QPlainTextEdit& view, const QString& title, const std::vector<std::string>& sentences) {
    constexpr size_t maxListed = 2000;
    if (sentences.empty())
        return;
    QStringList paragraphs;
    for (const std::string& sentence : sentences | std::views::take(maxListed))
        paragraphs << toSentence(sentence);
    if (sentences.size() > maxListed)
        paragraphs << DatasetView::tr("And %L1 more, which “burnish data” lists.").arg(sentences.size() - maxListed);
    view.appendHtml("<b>" + title + "</b>");
    view.setCurrentCharFormat({});
    view.appendPlainText(paragraphs.join("\n\n") + "\n");
}

} // namespace

DatasetView::DatasetView(RunSetup& setup, QWidget* header)
    : m_setup(setup), m_model(setup.data(), setup.editor()), m_tags(setup.data()),
      m_filters(new FilterBar(setup.data(), m_model)), m_grid(new ImageGrid(m_tags)),
      m_problems(readOnlyText(tr("Problems"), "problems", "text")), m_middle(new QStackedWidget),
      m_details(new ImageDetails(setup.data(), m_model)), m_chart(new BucketChart),
      m_captionEditor(new CaptionEditor(setup.data(), m_model, setup.editor(), m_tags)), m_body(new QStackedWidget) {
    m_grid->setModel(&m_model);
    m_problems->setPlaceholderText(tr("Every image can be used."));
    m_middle->addWidget(m_grid);
    m_middle->addWidget(m_problems);
    auto* unpaired = new UnpairedView(setup.data());
    m_middle->addWidget(unpaired);
    auto* bulkEditBar = new BulkEditBar(setup.data(), m_model, setup.editor(), m_tags);
    bulkEditBar->hide();
    auto* tags = new TagList(m_tags);
    auto* tabs = new QTabWidget;
    tabs->setAccessibleName(tr("About the dataset"));
    tabs->addTab(m_chart, tr("Buckets"));
    tabs->addTab(m_details, tr("Image"));
    tabs->addTab(tags, tr("Tags"));
    QFrame* side = card(column({tabs}));
    side->setFixedWidth(300);
    QFrame* middle = card(column({Grow{m_middle}, bulkEditBar, editingTools(bulkEditBar)}, 8));
    auto* cards = new DatasetCards(setup);
    m_body->addWidget(widgetWithLayout(row({cards, Grow{middle}, side})));
    m_body->addWidget(card(column({m_captionEditor})));
    setLayout(padded(column({card(column({header, m_filters}, 8)), Grow{m_body}})));

    const auto showSelection = [this, bulkEditBar] {
        std::vector<size_t> images = selection();
        m_details->showImages(images);
        bulkEditBar->setSelection(std::move(images));
    };
    connect(m_grid->selectionModel(), &QItemSelectionModel::selectionChanged, this, showSelection);
    connect(m_grid->selectionModel(), &QItemSelectionModel::selectionChanged, tabs, [this, tabs] {
        if (m_grid->selectionModel()->hasSelection() && tabs->currentWidget() == m_chart)
            tabs->setCurrentWidget(m_details);
    });
    connect(&m_model, &ImageListModel::modelReset, this, showSelection);
    connect(&setup.data(), &DatasetDocument::closed, tabs, [this, tabs] { tabs->setCurrentWidget(m_chart); });
    connect(m_grid, &ImageGrid::leaveOutRequested, this, &DatasetView::toggleLeftOut);
    connect(m_details, &ImageDetails::leaveOutRequested, this, &DatasetView::toggleLeftOut);
    connect(m_details, &ImageDetails::editRequested, this, &DatasetView::editCaptions);
    connect(m_captionEditor, &CaptionEditor::closed, this, &DatasetView::showGrid);
    connect(m_filters, &FilterBar::chipClicked, m_captionEditor, &CaptionEditor::finish);
    connect(cards, &DatasetCards::selectionChanged, this, [this](const std::optional<DatasetGroup>& group) {
        m_model.setGroup(group);
        m_filters->showCounts();
    });
    connect(tags, &TagList::chosen, m_filters, &FilterBar::searchForTag);
    connect(m_filters, &FilterBar::changed, this, [this, unpaired] {
        if (m_filters->filter() == ImageFilter::Unpaired)
            m_middle->setCurrentWidget(unpaired);
        else
            m_middle->setCurrentIndex(m_filters->filter() == ImageFilter::Problems ? 1 : 0);
    });
    connect(&setup, &RunSetup::resolved, this, [this](const ResolvedRecipe& resolved) { m_model.setRecipe(resolved); });
    connect(&setup, &RunSetup::changed, this, &DatasetView::showStatistics);
    connect(&setup, &RunSetup::changed, this, showSelection);
    for (const auto signal : {&DatasetDocument::closed, &DatasetDocument::scanned})
        connect(&setup.data(), signal, this, &DatasetView::showFindings);
}

QLayout* DatasetView::editingTools(QWidget* bulkEditBar) {
    const QUndoStack& history = m_setup.editor().history();
    QPushButton* each = button(tr("Edit one by one"), "editEach", "chip");
    each->setShortcut(Qt::CTRL | Qt::Key_E);
    each->setToolTip(tr("A large image beside its caption (Ctrl+E)"));
    connect(each, &QPushButton::clicked, this, &DatasetView::editCaptions);
    QPushButton* many = button(tr("Edit many"), "editMany", "chip");
    many->setCheckable(true);
    many->setShortcut(Qt::CTRL | Qt::Key_H);
    many->setToolTip(tr("Find and replace, add, remove or rename tags, prepend or append (Ctrl+H)"));
    connect(many, &QPushButton::toggled, bulkEditBar, &QWidget::setVisible);

    QPushButton* undo = button(tr("Undo"), "undo", "chip");
    QPushButton* redo = button(tr("Redo"), "redo", "chip");
    redo->setShortcut(Qt::CTRL | Qt::SHIFT | Qt::Key_Z);
    connect(undo, &QPushButton::clicked, &history, &QUndoStack::undo);
    connect(redo, &QPushButton::clicked, &history, &QUndoStack::redo);
    const auto showHistory = [this, undo, redo, &history] {
        const bool isSettled = !m_setup.data().isScanning() && !m_setup.editor().isCaptioning();
        undo->setText(tr("Undo %1").arg(history.undoText()).trimmed());
        undo->setShortcut(QKeySequence::Undo); // A new text clears it.
        undo->setEnabled(history.canUndo() && isSettled);
        redo->setEnabled(history.canRedo() && isSettled);
    };
    connect(&history, &QUndoStack::indexChanged, undo, showHistory);
    connect(&m_setup, &RunSetup::changed, undo, showHistory);
    showHistory();
    return row({each, many, Grow(), undo, redo}, 2);
}

void DatasetView::editCaptions() {
    if (m_body->currentIndex() == 1 || m_model.rowCount() == 0 || m_setup.data().isScanning())
        return;
    m_body->setCurrentIndex(1);
    m_captionEditor->open(m_model.shown().at(std::max(0, m_grid->currentIndex().row())));
}

void DatasetView::showGrid(std::optional<size_t> current) {
    m_body->setCurrentIndex(0);
    if (const auto found = std::ranges::find(m_model.shown(), current); found != m_model.shown().end()) {
        m_grid->setCurrentIndex(m_model.index(static_cast<int>(found - m_model.shown().begin())));
        m_grid->setFocus();
    }
}

std::vector<size_t> DatasetView::selection() const {
    std::vector<size_t> images;
    for (const QItemSelectionRange& range : m_grid->selectionModel()->selection()) {
        for (int row = range.top(); row <= range.bottom(); ++row) {
            images.push_back(m_model.shown().at(row));
            if (row == m_grid->currentIndex().row())
                std::swap(images.front(), images.back());
        }
    }
    return images;
}

void DatasetView::toggleLeftOut() {
    if (const std::vector<size_t> images = selection(); !images.empty())
        m_setup.editor().setLeftOut(images, !m_setup.data().images()[images.front()].leftOut);
}

void DatasetView::showStatistics() {
    const auto hasReferences = [](const DataSource& source) { return !source.references.empty(); };
    m_grid->setTiles(std::ranges::any_of(m_setup.choices().recipe().data, hasReferences) ? TileView::Tiles::Pairs
                                                                                         : TileView::Tiles::Single);
    m_filters->showCounts();
    m_chart->showCounts(countByBucket(m_setup.data().dataset(), m_model.buckets()));
}

void DatasetView::showFindings() {
    const Findings& findings = m_setup.data().dataset().findings;
    std::vector<std::string> problems;
    problems.reserve(findings.problems.size());
    for (const Problem& problem : findings.problems)
        problems.push_back(problem.message);
    std::vector<std::string> notes = findings.notes;
    if (const std::string skipped = describeSkipped(findings); !skipped.empty())
        notes.push_back(skipped);
    m_problems->clear();
    appendSection(*m_problems, tr("Not used"), problems);
    appendSection(*m_problems, tr("Notes"), notes);
    m_problems->moveCursor(QTextCursor::Start);
}

} // namespace burnish
