#include "ui/data/dataset_editor.h"

#include "core/text.h"
#include "data/caption.h"
#include "train/exception_to_error.h"
#include "ui/qt_conversions.h"

namespace burnish {

struct DatasetEditor::Rewrite : CaptionRewrite { // Its `changes` and `entry` belong to the writer thread.
    QUndoCommand* command = nullptr;
    bool isApplied = true;

    QString title() const {
        return (isGenerated ? tr("writing %1") : tr("editing %1")).arg(toQt(counted(std::ssize(edits), "caption")));
    }
};

struct DatasetEditor::Outcome {
    bool wasWritten = false; // After a partial write, `error` is set too.
    std::optional<Error> error;
};

class DatasetEditor::Command final : public QUndoCommand {
public:
    Command(const QString& text, std::function<void(bool forwards)> apply)
        : QUndoCommand(text), m_apply(std::move(apply)) {}

    void redo() override { m_apply(true); }
    void undo() override { m_apply(false); }

private:
    std::function<void(bool forwards)> m_apply;
};

DatasetEditor::DatasetEditor(DatasetDocument& data, fs::path journal) : m_data(data), m_journal(std::move(journal)) {
    m_writer.setMaxThreadCount(1);
    connect(&data, &DatasetDocument::started, this, [this] { m_isScanStale = isSaving(); });
    connect(&data, &DatasetDocument::scanned, this, &DatasetEditor::onScanned);
}

// Undo must not rewrite files that are not in view.
void DatasetEditor::onScanned() {
    std::set<fs::path> datasets;
    for (const DataSource& source : m_data.sources())
        datasets.insert(source.path);
    if (std::exchange(m_datasets, datasets) == datasets)
        return;
    m_history.clear();
    m_loadingJournal.start([journal = m_journal](const auto&) { return readJournal(journal); },
                           [this](const std::vector<CaptionRewrite>& rewrites) {
                               if (m_history.count() == 0)
                                   for (const CaptionRewrite& rewrite : rewritesOf(m_data.dataset(), rewrites))
                                       push(std::make_shared<Rewrite>(Rewrite{rewrite}), true);
                           });
}

void DatasetEditor::push(const std::shared_ptr<Rewrite>& rewrite, bool isApplied) {
    auto* command = new Command(rewrite->title(), [this, rewrite, isApplied](bool forwards) mutable {
        if (!std::exchange(isApplied, false)) // QUndoStack::push calls redo().
            write(rewrite, forwards);
    });
    rewrite->command = command;
    if (rewrite->isGenerated)
        m_jobs[rewrite->entry] = rewrite;
    m_history.push(command);
}

void DatasetEditor::setCaptioning(bool captioning) {
    m_isCaptioning = captioning;
    emit m_data.edited();
}

void DatasetEditor::addWritten(const CaptionRewrite& written) {
    if (const std::shared_ptr<Rewrite> job = m_jobs[written.entry].lock();
        job && job->command != nullptr && job->isApplied) {
        job->append(written);
        job->command->setText(job->title());
    } else if (!rewritesOf(m_data.dataset(), {written}).empty()) {
        push(std::make_shared<Rewrite>(Rewrite{written}), true);
    }
    m_latestJob = written.entry;
    showTexts(written, true);
}

void DatasetEditor::undoLatestJob() {
    const std::shared_ptr<Rewrite> job = m_jobs[m_latestJob].lock();
    if (!job || job->command == nullptr || !job->isApplied || isSaving() || m_data.isScanning())
        return;
    std::map<std::string_view, std::string_view> texts;
    for (const DatasetImage& image : m_data.images())
        texts[image.captionFile] = image.text;
    const auto uncorrected = std::make_shared<Rewrite>(Rewrite{{.entry = job->entry, .isGenerated = true}});
    for (size_t index = 0; index < job->edits.size(); ++index) {
        if (const auto text = texts.find(job->edits[index].file);
            text == texts.end() || text->second == job->edits[index].after) {
            uncorrected->edits.push_back(job->edits[index]);
            uncorrected->changes.push_back(job->changes[index]);
        }
    }
    forget(std::exchange(job->command, nullptr));
    write(uncorrected, false);
}

bool DatasetEditor::canEdit(size_t image) const {
    return !m_data.isScanning() && !m_data.images().at(image).captionFile.empty();
}

void DatasetEditor::setCaptions(const std::map<size_t, std::string>& texts) {
    const std::vector<DatasetImage>& images = m_data.images();
    std::map<std::string_view, CaptionEdit> byFile;
    for (const auto& [index, text] : texts)
        if (const DatasetImage& image = images[index]; canEdit(index) && tidyCaption(text) != image.text)
            byFile[image.captionFile] = {image.captionFile, image.text, tidyCaption(text)};
    if (byFile.empty())
        return;

    const auto rewrite = std::make_shared<Rewrite>();
    for (const auto& [file, edit] : byFile)
        rewrite->edits.push_back(edit);
    push(rewrite, false);
}

void DatasetEditor::setLeftOut(const std::vector<size_t>& images, bool leftOut) {
    using Name = std::pair<fs::path, std::string>; // The recipe leaves out by name, so images of one name go together.
    const auto nameOf = [this](const DatasetImage& image) {
        return Name(m_data.sourcePath(image.source), image.file.name);
    };
    std::set<Name> names;
    for (const size_t index : images)
        if (m_data.images()[index].leftOut != leftOut)
            names.insert(nameOf(m_data.images()[index]));
    const auto isNamed = [names, nameOf](const DatasetImage& image) { return names.contains(nameOf(image)); };
    if (names.empty() || m_data.isScanning())
        return;
    const QString count = toQt(counted(std::ranges::count_if(m_data.images(), isNamed), "image"));
    m_history.push(new Command((leftOut ? tr("leaving out %1") : tr("putting back %1")).arg(count),
                               [this, isNamed, leftOut](bool forwards) {
                                   m_data.edit([&](std::vector<DatasetImage>& all) {
                                       for (DatasetImage& image : all)
                                           if (isNamed(image))
                                               image.leftOut = leftOut == forwards;
                                   });
                               }));
}

// By file, since images may share one, and the dataset may have been scanned anew since the edit.
void DatasetEditor::showTexts(const CaptionRewrite& rewrite, bool after) {
    std::map<std::string_view, std::string_view> texts;
    for (const CaptionEdit& edit : rewrite.edits)
        texts[edit.file] = after ? edit.after : edit.before;
    m_data.edit([&](std::vector<DatasetImage>& images) {
        for (DatasetImage& image : images)
            if (const auto text = texts.find(image.captionFile); text != texts.end())
                image.text = text->second;
    });
}

void DatasetEditor::write(const std::shared_ptr<Rewrite>& rewrite, bool forwards) {
    ++m_writesPending;
    rewrite->isApplied = forwards;
    m_isScanStale |= m_data.isScanning();
    for (const CaptionEdit& edit : rewrite->edits)
        m_unsaved.insert(edit.file);
    showTexts(*rewrite, forwards);
    // NOLINTBEGIN(clang-analyzer-cplusplus.NewDeleteLeaks): the queued event owns the call.
    m_writer.start([this, rewrite, forwards] {
        Outcome outcome;
        try {
            if (forwards) {
                rewrite->changes.clear();
                std::vector<FileChange> changes = planEdits(rewrite->edits);
                applyChanges(changes);
                rewrite->changes = std::move(changes);
                addToJournal(m_journal, *rewrite);
            } else {
                outcome.error = undoChanges(rewrite->changes);
                removeQuietly(std::exchange(rewrite->entry, {}));
            }
            outcome.wasWritten = true;
        } catch (...) {
            outcome.error = currentError();
        }
        QMetaObject::invokeMethod(this, [this, rewrite, forwards, outcome] { finish(*rewrite, forwards, outcome); });
    });
    // NOLINTEND(clang-analyzer-cplusplus.NewDeleteLeaks)
}

void DatasetEditor::finish(Rewrite& rewrite, bool forwards, const Outcome& outcome) {
    --m_writesPending;
    for (const CaptionEdit& edit : rewrite.edits)
        m_unsaved.erase(m_unsaved.find(edit.file));
    if (!outcome.wasWritten) {
        forget(std::exchange(rewrite.command, nullptr));
        showTexts(rewrite, !forwards);
        if (!forwards &&
            !rewrite.changes.empty()) // It may hold the only copy of the old captions, so it can be tried again.
            push(std::make_shared<Rewrite>(Rewrite{static_cast<const CaptionRewrite&>(rewrite)}), true);
    }
    if (!isSaving() && std::exchange(m_isScanStale, false) && (m_data.isScanning() || !m_data.images().empty()))
        m_data.reload();
    emit m_data.edited(); // Clears the unsaved marks.
    if (const std::optional<Error>& error = outcome.error) {
        const bool wasTyped = forwards && rewrite.edits.size() == 1;
        emit failed({error->kind(), error->problem(),
                     concat(error->remedy(),
                            wasTyped ? concat(" You wrote: ", rewrite.edits.front().after.substr(0, 1000)) : "")});
    }
}

// The stack deletes an obsolete command, without running it, when it next passes over it.
void DatasetEditor::forget(const QUndoCommand* command) {
    for (int index = 0; index < m_history.count(); ++index) {
        if (m_history.command(index) != command)
            continue;
        const_cast<QUndoCommand*>(command)->setObsolete(true);
        if (index + 1 == m_history.index())
            m_history.undo();
        else if (index == m_history.index())
            m_history.redo();
        return;
    }
}

} // namespace burnish
