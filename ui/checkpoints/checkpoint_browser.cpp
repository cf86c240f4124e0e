#include "ui/checkpoints/checkpoint_browser.h"

#include "core/text.h"
#include "ui/dialogs/dialog.h"
#include "ui/dialogs/merge_dialog.h"
#include "ui/dialogs/rename_dialog.h"
#include "ui/qt_conversions.h"
#include "ui/widgets/file_dialogs.h"

#include <QAction>
#include <QLineEdit>

namespace burnish {

CheckpointBrowser::CheckpointBrowser(RunLibrary& library, QAction* chooseFolder)
    : m_library(&library), m_tree(new RunTree),
      m_resume(addCommand(tr("Resume"), "resume", &CheckpointBrowser::resume)),
      m_diff(addCommand(tr("Diff"), "diff", &CheckpointBrowser::diff)),
      m_inspect(addCommand(tr("Inspect"), "inspect", &CheckpointBrowser::inspect)),
      m_change(addCommand(tr("Resume with changes…"), "change", &CheckpointBrowser::changeSettings)),
      m_view(addCommand(tr("View run"), "view", &CheckpointBrowser::view)),
      m_reuse(addCommand(tr("Use these settings"), "reuse", &CheckpointBrowser::reuse)),
      m_playground(addCommand({}, "play", &CheckpointBrowser::openInPlayground)),
      m_export(addCommand(tr("Export…"), "exportCheckpoint", &CheckpointBrowser::exportSelected)),
      m_merge(addCommand({}, "mergeOrResize", &CheckpointBrowser::mergeDeltas)),
      m_rename(addCommand(tr("Rename…"), "rename", &CheckpointBrowser::rename)),
      m_pin(addCommand({}, "pin", &CheckpointBrowser::togglePin)),
      m_note(addCommand(tr("Note…"), "note", &CheckpointBrowser::editNote)),
      m_reveal(addCommand(tr("Open folder"), "reveal", &CheckpointBrowser::reveal)),
      m_trash(addCommand(tr("Move to trash"), "trash", &CheckpointBrowser::moveToTrash)) {
    m_resume->setShortcut(Qt::CTRL | Qt::Key_R);
    m_rename->setShortcut(Qt::Key_F2);
    m_trash->setShortcut(QKeySequence::Delete);
    m_tree->setContextMenuPolicy(Qt::ActionsContextMenu);

    QLabel* hint = named(paragraph({}, "quiet"), "runsHint");
    QBoxLayout* header = column({label(tr("Runs and their checkpoints"), "heading"), hint}, 2);
    QBoxLayout* commands =
        row({buttonFor(m_playground), buttonFor(m_export), buttonFor(m_view), buttonFor(m_change), buttonFor(m_diff),
             buttonFor(m_inspect), buttonFor(m_merge), Grow(), buttonFor(m_rename, "chip"), buttonFor(m_pin, "chip"),
             buttonFor(m_note, "chip"), buttonFor(m_reveal, "chip"), buttonFor(m_trash, "chip")},
            6);
    setLayout(padded(column({card(
        column({row({Grow{header}, buttonFor(chooseFolder, "chip"), buttonFor(m_reuse)}), commands, Grow{m_tree}}))})));

    connect(&library, &RunLibrary::listed, this, [this, hint](const std::vector<RunSummary>& runs) {
        hint->setText(tr("Select runs or checkpoints with Ctrl to compare or combine them. New runs are kept in %1")
                          .arg(toQt(m_library->folder())));
        m_tree->showRuns(runs);
        if (!m_pendingSelection.empty())
            select(m_pendingSelection);
        enableCommands();
    });
    connect(m_tree->selectionModel(), &QItemSelectionModel::selectionChanged, this, &CheckpointBrowser::enableCommands);
    connect(m_tree->model(), &QAbstractItemModel::dataChanged, this, &CheckpointBrowser::enableCommands);
    connect(m_tree, &QTreeView::clicked, this, [this](const QModelIndex& index) {
        if (index.column() == RunTreeModel::Action)
            triggerRowAction(m_tree->runs().rowAt(index));
    });
    connect(m_tree, &QTreeView::activated, this, [this](const QModelIndex& index) {
        if (index.column() != RunTreeModel::Action)
            (m_tree->runs().rowAt(index).checkpoint != nullptr ? m_inspect : m_view)->trigger();
    });
    enableCommands();
}

void CheckpointBrowser::select(const fs::path& checkpoint) {
    const QModelIndex index = m_tree->runs().indexOf(checkpoint);
    m_pendingSelection = index.isValid() ? fs::path() : checkpoint;
    m_tree->setCurrentIndex(index);
    m_tree->setFocus();
}

QAction* CheckpointBrowser::addCommand(const QString& text, const QString& name, void (CheckpointBrowser::*perform)()) {
    auto* command = new QAction(text, this);
    command->setObjectName(name);
    connect(command, &QAction::triggered, this, perform);
    m_tree->addAction(command);
    return command;
}

std::vector<const CheckpointSummary*> CheckpointBrowser::selectedCheckpoints() const {
    const std::vector<Row> rows = m_tree->selection();

    std::vector<const CheckpointSummary*> checkpoints;
    for (const Row& row : rows) {
        checkpoints.push_back(row.checkpoint != nullptr ? row.checkpoint : m_tree->runs().newestIntact(*row.run));
        if (checkpoints.back() == nullptr || m_tree->runs().isDamaged({row.run, checkpoints.back()}))
            return {};
    }
    std::ranges::sort(checkpoints, {},
                      [](const CheckpointSummary* each) { return std::pair(each->savedAt, each->step); });
    return checkpoints;
}

void CheckpointBrowser::enableCommands() {
    using enum RunTreeModel::RowAction;
    const std::vector<Row> rows = m_tree->selection();
    const size_t whole = selectedCheckpoints().size();
    const bool one = rows.size() == 1;
    const RunTreeModel::RowAction action = one ? m_tree->runs().actionOf(rows.front()) : None;
    const CheckpointSummary* checkpoint = one ? rows.front().checkpoint : nullptr;

    for (QAction* command : {m_resume, m_change})
        command->setEnabled(action != None && action != Watch);
    m_diff->setToolTip(whole == 2 ? tr("The two with each other") : tr("With its base model"));
    m_diff->setEnabled(whole == 1 || whole == 2);
    m_merge->setText(whole > 1 ? tr("Combine…") : tr("Resize…"));
    m_merge->setEnabled(whole > 0);
    m_inspect->setEnabled(whole == 1);
    m_playground->setText(rows.size() > 1 ? tr("Compare") : tr("Try it"));
    m_playground->setEnabled(whole > 0 || rows.size() > 1);
    m_rename->setEnabled(one);
    m_export->setEnabled(whole == 1);
    m_view->setEnabled(one);
    m_reuse->setEnabled(one);
    m_pin->setText(checkpoint != nullptr && checkpoint->notes.pinned ? tr("Unpin") : tr("Pin"));
    m_pin->setEnabled(checkpoint != nullptr);
    m_note->setEnabled(checkpoint != nullptr);
    m_reveal->setEnabled(one);
    m_trash->setEnabled(!rows.empty() && std::ranges::none_of(rows, [](const Row& row) {
        return row.run->status == RunStatus::Training;
    }));
}

void CheckpointBrowser::triggerRowAction(const Row& row) {
    using enum RunTreeModel::RowAction;
    const RunTreeModel::RowAction action = m_tree->runs().actionOf(row);
    if (action == Resume || action == Fork)
        emit resumeRequested(sourceOf(row));
    else if (action == Extend)
        emit changesRequested(sourceOf(row));
    else if (action == Watch)
        emit viewRequested(row.run->folder);
}

void CheckpointBrowser::reuse() {
    emit reuseRequested(m_tree->selection().front().run->folder);
}

void CheckpointBrowser::diff() {
    const auto checkpoints = selectedCheckpoints();
    emit diffRequested(checkpoints.size() == 2 ? checkpoints.front()->folder : fs::path(), checkpoints.back()->folder);
}

void CheckpointBrowser::exportSelected() {
    const Row row = m_tree->selection().front();
    const CheckpointSummary* best = row.checkpoint != nullptr ? row.checkpoint : row.run->recommendedOrNewest();
    emit exportRequested((m_tree->runs().isDamaged({row.run, best}) ? selectedCheckpoints().front() : best)->folder);
}

void CheckpointBrowser::openInPlayground() {
    std::vector<fs::path> folders;
    std::ranges::transform(m_tree->selection(), std::back_inserter(folders), &Row::folder);
    emit playgroundRequested(folders);
}

void CheckpointBrowser::rename() {
    askToRename(this, *m_library, m_tree->selection().front().run->folder);
}

void CheckpointBrowser::mergeDeltas() {
    std::vector<CheckpointSummary> checkpoints;
    for (const CheckpointSummary* checkpoint : selectedCheckpoints())
        checkpoints.push_back(*checkpoint);
    auto* dialog = new MergeDialog(this, checkpoints, m_library->folder());
    connect(dialog, &MergeDialog::created, this, [this](const fs::path& run) {
        m_pendingSelection = RunFolder{run}.checkpoint(0);
        m_library->include(run);
    });
    dialog->open();
}

void CheckpointBrowser::togglePin() {
    const CheckpointSummary& checkpoint = *m_tree->selection().front().checkpoint;
    m_library->setNotes(checkpoint.folder,
                        {!checkpoint.notes.pinned, checkpoint.notes.text, checkpoint.notes.isAutomatic});
}

void CheckpointBrowser::editNote() {
    const CheckpointSummary checkpoint = *m_tree->selection().front().checkpoint;
    auto* edit = named(new QLineEdit(toQt(checkpoint.notes.text)), "noteText", tr("Note"));
    const auto save = [=, this] {
        m_library->setNotes(checkpoint.folder, {checkpoint.notes.pinned, edit->text().trimmed().toStdString()});
    };
    choiceDialog(this, tr("A note on step %L1").arg(checkpoint.step),
                 column({edit, label(tr("A checkpoint with a note is never pruned."), "quiet")}, 6),
                 {{tr("Save"), "confirm", save}})
        ->open();
    edit->setFocus();
}

void CheckpointBrowser::reveal() {
    if (const std::optional<Error> error = openFolder(m_tree->selection().front().folder()))
        emit failed(*error);
}

void CheckpointBrowser::moveToTrash() {
    const std::vector<Row> rows = m_tree->selection();
    std::vector<fs::path> folders;
    std::ranges::transform(rows, std::back_inserter(folders), &Row::folder);
    const auto runCount = std::ranges::count(rows, nullptr, &Row::checkpoint);
    const auto pins = std::ranges::count_if(
        rows, [](const Row& row) { return row.checkpoint != nullptr && row.checkpoint->notes.pinned; });
    QStringList what;
    if (runCount > 0)
        what << toQt(counted(runCount, "whole run"));
    if (runCount < std::ssize(rows))
        what << toQt(counted(std::ssize(rows) - runCount, "checkpoint") +
                     (pins > 0 ? concat(" (", pins, " pinned)") : ""));

    if (rows.size() == 1) {
        const QString run = toQt(rows.front().run->name);
        what = {runCount == 1 ? tr("all of %1").arg(run)
                              : tr("%1step %L2 of %3")
                                    .arg(pins > 0 ? tr("the pinned ") : "")
                                    .arg(rows.front().checkpoint->step)
                                    .arg(run)};
    }

    QString consequence = tr("Your file manager can put it back. The space is freed once the trash is emptied.");
    for (const Row& row : rows)
        if (row.checkpoint == nullptr && !row.run->remoteMachine.empty())
            consequence += tr(" %1 may still be training on %2, and this does not stop it.")
                               .arg(toQt(row.run->name), toQt(row.run->remoteMachine));
    confirm(this, tr("Move %1 to the trash?").arg(what.join(tr(" and "))), consequence, tr("Move to trash"),
            [this, folders] { m_library->moveToTrash(folders); });
}

} // namespace burnish
