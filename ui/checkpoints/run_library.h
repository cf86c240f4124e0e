#pragma once

#include "runs/run_summaries.h"
#include "ui/background_job.h"

namespace burnish {

// The studio's runs, and any others that it has opened.
class RunLibrary : public QObject {
    Q_OBJECT

public:
    explicit RunLibrary(fs::path folder);

    const fs::path& folder() const { return m_folder; }
    // Where new runs go. Those that are listed stay so.
    void setFolder(const fs::path& folder);
    // As last listed. find() is null for a run that is not.
    const std::vector<RunSummary>& runs() const { return m_runs; }
    bool hasListed() const { return m_hasListed; }
    const RunSummary* find(const fs::path& run) const;
    const CheckpointSummary* resultOf(const fs::path& run) const; // Its recommended or newest checkpoint, or null.
    QString nameOf(const fs::path& run) const;
    // For a new run: named `name`, with a number if a listed run or one of `reserved` has that. It reads no disk.
    fs::path newFolder(const QString& name, const std::vector<fs::path>& reserved = {}) const;

    void rename(const fs::path& run, const std::string& name);
    void include(const fs::path& run);
    void refresh();

    void setNotes(const fs::path& checkpoint, const Notes& notes);
    // Takes run or checkpoint folders. Refuses those of a run that is training.
    void moveToTrash(const std::vector<fs::path>& folders);

signals:
    void listed(const std::vector<RunSummary>& runs);
    void failed(const Error& error);

private:
    void change(const std::function<void()>& action);

    fs::path m_folder;
    std::vector<fs::path> m_others;
    std::vector<RunSummary> m_runs;
    BackgroundJob m_listing;
    bool m_stale = false;
    bool m_hasListed = false;
};

} // namespace burnish
