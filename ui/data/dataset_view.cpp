#include "ui/data/dataset_view.h"

#include "core/text.h"
#include "data/dataset_report.h"
#include "ui/data/bucket_chart.h"
#include "ui/data/dataset_cards.h"
#include "ui/data/filter_bar.h"
#include "ui/data/image_details.h"
#include "ui/data/image_grid.h"
#include "ui/data/replace_bar.h"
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
    : m_setup(setup), m_model(setup.data(), setup.editor()), m_filters(new FilterBar(setup.data(), m_model)),
      m_grid(new ImageGrid), m_problems(readOnlyText(tr("Problems"), "problems", "text")), m_middle(new QStackedWidget),
      m_details(new ImageDetails(setup.data(), m_model)), m_chart(new BucketChart) {
    m_grid->setModel(&m_model);
    m_problems->setPlaceholderText(tr("Every image can be used."));
    m_middle->addWidget(m_grid);
    m_middle->addWidget(m_problems);
    auto* unpaired = new UnpairedView(setup.data());
    m_middle->addWidget(unpaired);
    auto* replaceBar = new ReplaceBar(setup.data(), m_model, setup.editor());
    replaceBar->hide();
    auto* tags = new TagList(setup.data());
    auto* tabs = new QTabWidget;
    tabs->setAccessibleName(tr("About the dataset"));
    tabs->addTab(m_chart, tr("Buckets"));
    tabs->addTab(m_details, tr("Image"));
    tabs->addTab(tags, tr("Tags"));
    QFrame* side = card(column({tabs}));
    side->setFixedWidth(300);
    QFrame* middle = card(column({Grow{m_middle}, replaceBar, editingTools(replaceBar)}, 8));
    auto* cards = new DatasetCards(setup);
    setLayout(padded(column({card(column({header, m_filters}, 8)), Grow{row({cards, Grow{middle}, side})}})));

    const auto showSelection = [this] { m_details->showImages(selection()); };
    connect(m_grid->selectionModel(), &QItemSelectionModel::selectionChanged, this, showSelection);
    connect(m_grid->selectionModel(), &QItemSelectionModel::selectionChanged, tabs, [this, tabs] {
        if (m_grid->selectionModel()->hasSelection() && tabs->currentWidget() == m_chart)
            tabs->setCurrentWidget(m_details);
    });
    connect(&m_model, &ImageListModel::modelReset, this, showSelection);
    connect(&setup.data(), &DatasetDocument::closed, tabs, [this, tabs] { tabs->setCurrentWidget(m_chart); });
    connect(m_grid, &ImageGrid::leaveOutRequested, this, &DatasetView::toggleLeftOut);
    connect(m_details, &ImageDetails::leaveOutRequested, this, &DatasetView::toggleLeftOut);
    connect(m_details, &ImageDetails::editRequested, this, [this] {
        m_grid->scrollTo(m_grid->currentIndex());
        m_grid->edit(m_grid->currentIndex());
    });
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

QLayout* DatasetView::editingTools(QWidget* replaceBar) {
    const QUndoStack& history = m_setup.editor().history();
    QPushButton* replace = button(tr("Find and replace"), "replace", "chip");
    replace->setCheckable(true);
    replace->setShortcut(Qt::CTRL | Qt::Key_H);
    connect(replace, &QPushButton::toggled, replaceBar, &QWidget::setVisible);

    QPushButton* undo = button(tr("Undo"), "undo", "chip");
    QPushButton* redo = button(tr("Redo"), "redo", "chip");
    undo->setShortcut(QKeySequence::Undo);
    redo->setShortcut(Qt::CTRL | Qt::SHIFT | Qt::Key_Z);
    connect(undo, &QPushButton::clicked, &history, &QUndoStack::undo);
    connect(redo, &QPushButton::clicked, &history, &QUndoStack::redo);
    const auto showHistory = [undo, redo, &history, &data = m_setup.data()] {
        undo->setText(tr("Undo %1").arg(history.undoText()).trimmed());
        undo->setEnabled(history.canUndo() && !data.isScanning());
        redo->setEnabled(history.canRedo() && !data.isScanning());
    };
    connect(&history, &QUndoStack::indexChanged, undo, showHistory);
    connect(&m_setup, &RunSetup::changed, undo, showHistory);
    showHistory();
    return row({replace, Grow(), undo, redo}, 2);
}

// The current image comes first.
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
