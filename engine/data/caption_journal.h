#pragma once

#include "data/caption_edit.h"
#include "data/dataset.h"

// A journal of recent caption edits, one file per entry, so that they can be undone after a restart.
namespace burnish {

struct CaptionRewrite {
    std::vector<CaptionEdit> edits; // These two have an item for each caption file.
    std::vector<FileChange> changes;
    fs::path entry;           // Empty unless the journal has it.
    bool isGenerated = false; // By a captioning job, and not by hand.

    // A file that both have keeps its first `before`.
    void append(const CaptionRewrite& later);
};

// The window and the commands share it. `home` is the folder of the user's data.
inline fs::path captionJournalIn(const fs::path& home) {
    return home / "undo";
}

// Ignores write errors: they only prevent Undo after a restart.
void addToJournal(const fs::path& journal, CaptionRewrite& rewrite);
// The oldest first.
std::vector<CaptionRewrite> readJournal(const fs::path& journal);
// Those that touch a caption of this dataset.
std::vector<CaptionRewrite> rewritesOf(const Dataset& dataset, std::vector<CaptionRewrite> rewrites);

// The entry of a captioning job, which grows with each caption. If the last job on these `datasets` was stopped, and
// had the same `settings`, this one goes on with its entry.
class JobJournal {
public:
    JobJournal(const fs::path& journal, const std::string& datasets, const std::string& settings);

    const CaptionRewrite& earlier() const { return m_earlier; } // What it wrote before it was stopped.
    // Records the edit, and then makes it. No caption is replaced unless it could be recorded.
    CaptionRewrite write(const CaptionEdit& edit);
    void finish() const { removeQuietly(m_marker); }

private:
    fs::path m_marker; // Holds the settings' hash and the entry's name, for as long as the job is unfinished.
    std::string m_settingsHash;
    CaptionRewrite m_earlier;
    uint64_t m_bytes = 0; // Of the entry's whole records.
};

} // namespace burnish
