#include "ui/checkpoints/run_library.h"

#include "core/text.h"
#include "interop/rename_run.h"
#include "recipe/run_name.h"
#include "runs/run_lock.h"
#include "ui/qt_conversions.h"

namespace burnish {
namespace {

void trash(const fs::path& folder) {
    const RunFolder run = RunFolder::containing(folder).value_or(RunFolder{folder});
    if (holderOf(run))
        throw badInput(concat(run.root, " is training."), "Stop it before you remove it or its checkpoints.");
    if (!QFile::moveToTrash(toQt(folder)))
        throw failure(concat(folder, " could not be moved to the trash."),
                      "Its drive may have no trash. Open its folder, and remove it there.");
}

} // namespace

RunLibrary::RunLibrary(fs::path folder) : m_folder(std::move(folder)) {
    connect(&m_listing, &BackgroundJob::failed, this, &RunLibrary::failed);
}

void RunLibrary::setFolder(const fs::path& folder) {
    m_folder = folder;
    for (const RunSummary& run : m_runs)
        if (run.folder.parent_path() != folder)
            m_others.push_back(run.folder);
    refresh();
}

const RunSummary* RunLibrary::find(const fs::path& run) const {
    const auto found = std::ranges::find(m_runs, run, &RunSummary::folder);
    return found != m_runs.end() ? &*found : nullptr;
}

const CheckpointSummary* RunLibrary::resultOf(const fs::path& run) const {
    const RunSummary* listed = find(run);
    return listed != nullptr ? listed->recommendedOrNewest() : nullptr;
}

QString RunLibrary::nameOf(const fs::path& run) const {
    const RunSummary* listed = find(run);
    return toQt(listed != nullptr ? listed->name : run.filename().string());
}

fs::path RunLibrary::newFolder(const QString& name, const std::vector<fs::path>& reserved) const {
    const std::string base = (isRunName(name.toStdString()) ? name : toFileName(name)).toStdString();
    for (int number = 1;; ++number) {
        const std::string numbered = number == 1 ? base : concat(base, "-", number);
        if (fs::path folder = m_folder / numbered; find(folder) == nullptr &&
                                                   std::ranges::count(reserved, folder) == 0 &&
                                                   std::ranges::count(m_runs, numbered, &RunSummary::name) == 0)
            return folder;
    }
}

void RunLibrary::rename(const fs::path& run, const std::string& name) {
    change([=] { renameRun({run}, name); });
}

void RunLibrary::include(const fs::path& run) {
    if (run.parent_path() != m_folder)
        m_others.push_back(run);
    refresh();
}

// A listing is never cancelled, or a run that saves often would keep the page from ever showing one.
void RunLibrary::refresh() {
    m_stale = m_listing.isRunning();
    if (m_stale)
        return;
    m_listing.start([folder = m_folder, others = m_others](const auto&) { return listRuns(folder, others); },
                    [this](const std::vector<RunSummary>& runs) {
                        m_runs = runs;
                        m_hasListed = true;
                        emit listed(runs);
                        if (m_stale)
                            refresh();
                    });
}

void RunLibrary::setNotes(const fs::path& checkpoint, const Notes& notes) {
    change([=] { writeNotes(checkpoint, notes); });
}

void RunLibrary::moveToTrash(const std::vector<fs::path>& folders) {
    change([=] {
        for (const fs::path& folder : folders)
            if (isFolder(folder)) // It may have gone with its run.
                trash(folder);
    });
}

void RunLibrary::change(const std::function<void()>& action) {
    auto* job = new BackgroundJob;
    job->setParent(this);
    const auto finish = [this, job] {
        job->deleteLater();
        refresh();
    };
    connect(job, &BackgroundJob::failed, this, &RunLibrary::failed);
    connect(job, &BackgroundJob::failed, this, finish);
    job->perform(action, finish);
}

} // namespace burnish
