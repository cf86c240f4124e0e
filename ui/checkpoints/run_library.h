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
    BackgroundJob m_listing;
    bool m_stale = false;
};

} // namespace burnish
