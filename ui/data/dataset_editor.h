#pragma once

#include "data/caption_journal.h"
#include "ui/data/dataset_document.h"

#include <QThreadPool>
#include <QUndoStack>
#include <map>
#include <set>

namespace burnish {

// Changes captions and leaves images out, with undo. A change shows at once, and is written in the background.
// The history outlives a new scan, and the edits to captions come back whenever their dataset is opened again.
class DatasetEditor : public QObject {
    Q_OBJECT

public:
    DatasetEditor(DatasetDocument& data, fs::path journal);
    ~DatasetEditor() override { m_writer.waitForDone(); }

    QUndoStack& history() { return m_history; }
    bool canEdit(size_t image) const;
    bool isSaving() const { return m_writesPending > 0; }
    bool isUnsaved(size_t image) const { return m_unsaved.contains(m_data.images().at(image).captionFile); }

    // `texts` maps image indices to new captions. They form a single undo step.
    void setCaptions(const std::map<size_t, std::string>& texts);
    void setLeftOut(const std::vector<size_t>& images, bool leftOut);

    const fs::path& journal() const { return m_journal; }
    // While a job writes captions, nothing may be undone, since its own step is still growing.
    bool isCaptioning() const { return m_isCaptioning; }
    void setCaptioning(bool captioning);
    bool isLoadingHistory() const { return m_loadingJournal.isRunning(); }
    // Shows captions that a job has written already. All those of one job form a single undo step.
    void addWritten(const CaptionRewrite& written);
    // Undoes the latest such job out of turn, but for the captions that have been corrected since.
    void undoLatestJob();

signals:
    void failed(const Error& error);

private:
    struct Rewrite;
    struct Outcome;
    class Command;

    void onScanned();
    void push(const std::shared_ptr<Rewrite>& rewrite, bool isApplied);
    void write(const std::shared_ptr<Rewrite>& rewrite, bool forwards);
    void finish(Rewrite& rewrite, bool forwards, const Outcome& outcome);
    void showTexts(const CaptionRewrite& rewrite, bool after);
    void forget(const QUndoCommand* command);

    DatasetDocument& m_data;
    fs::path m_journal;
    std::set<fs::path> m_datasets; // Those that the undo history belongs to.
    BackgroundJob m_loadingJournal;
    QUndoStack m_history;
    QThreadPool m_writer;                              // One thread, so that writes keep their order.
    std::map<fs::path, std::weak_ptr<Rewrite>> m_jobs; // By their entries in the journal.
    fs::path m_latestJob;
    bool m_isCaptioning = false;
    int m_writesPending = 0;
    bool m_isScanStale = false;           // It may have read a file that was being written.
    std::multiset<std::string> m_unsaved; // Caption files.
};

} // namespace burnish
