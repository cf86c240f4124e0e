#include "data/caption_journal.h"

#include "core/hash.h"
#include "core/text.h"

#include <QDataStream>
#include <QIODevice>
#include <chrono>
#include <set>

namespace burnish {
namespace {

// An entry is one or more of these. A row is the file, the texts before and after, and the bytes after and before.
using JournalRecord = QList<QByteArrayList>;

constexpr const char* generatedExtension = ".generated";

std::set<fs::path> journalEntries(const fs::path& journal) {
    std::set<fs::path> entries;
    for (const fs::path& entry : entriesOf(journal))
        if (!isPartial(entry) && isFile(entry))
            entries.insert(entry);
    return entries;
}

fs::path newEntryIn(const fs::path& journal, bool isGenerated) {
    return journal / concat(zeroPadded(std::chrono::system_clock::now().time_since_epoch().count(), 20),
                            isGenerated ? generatedExtension : "");
}

// Each kind is counted apart, so that corrections do not push out the job that they follow.
void pruneEntriesLike(const fs::path& entry) {
    constexpr size_t maxEntries = 200;
    std::set<fs::path> entries = journalEntries(entry.parent_path());
    std::erase_if(entries, [&](const fs::path& each) { return each.extension() != entry.extension(); });
    while (entries.size() > maxEntries)
        removeQuietly(entries.extract(entries.begin()).value());
}

std::string recordOf(const CaptionRewrite& rewrite) {
    JournalRecord rows;
    for (size_t index = 0; index < rewrite.changes.size(); ++index) {
        const auto& [file, before, after] = rewrite.changes[index];
        QByteArrayList& row = rows.emplace_back();
        for (const std::string& cell : {file, rewrite.edits[index].before, rewrite.edits[index].after, after.value()})
            row << QByteArray::fromStdString(cell);
        if (before)
            row << QByteArray::fromStdString(*before);
    }
    QByteArray bytes;
    QDataStream stream(&bytes, QIODevice::WriteOnly);
    stream << rows;
    return bytes.toStdString();
}

struct JournalEntry {
    CaptionRewrite rewrite;
    uint64_t wholeBytes = 0; // A crash may have cut the last record short.
};

JournalEntry readJournalEntry(const fs::path& file) {
    JournalEntry entry{{.entry = file, .isGenerated = file.extension() == generatedExtension}};
    CaptionRewrite all;
    const QByteArray bytes = QByteArray::fromStdString(readFile(file, UINT32_MAX));
    QDataStream stream(bytes);
    for (JournalRecord rows; (stream >> rows).status() == QDataStream::Ok; entry.wholeBytes = stream.device()->pos()) {
        for (const QByteArrayList& row : rows) {
            const auto cell = [&](int index) { return row.value(index).toStdString(); };
            all.edits.push_back({cell(0), cell(1), cell(2)});
            all.changes.push_back({cell(0), row.size() > 4 ? std::optional(cell(4)) : std::nullopt, cell(3)});
        }
    }
    entry.rewrite.append(all);
    return entry;
}

} // namespace

void CaptionRewrite::append(const CaptionRewrite& later) {
    std::map<std::string, size_t> places;
    for (const CaptionEdit& edit : edits)
        places.emplace(edit.file, places.size());
    for (size_t index = 0; index < later.edits.size(); ++index) {
        const auto [place, isNew] = places.emplace(later.edits[index].file, edits.size());
        if (isNew) {
            edits.push_back(later.edits[index]);
            changes.push_back(later.changes[index]);
        }
        edits[place->second].after = later.edits[index].after;
        changes[place->second].after = later.changes[index].after;
    }
}

void addToJournal(const fs::path& journal, CaptionRewrite& rewrite) {
    const fs::path entry = newEntryIn(journal, rewrite.isGenerated);
    try {
        createFolder(journal);
        writeDurably(entry, recordOf(rewrite));
        rewrite.entry = entry;
    } catch (const Error&) {
        return;
    }
    pruneEntriesLike(entry);
}

std::vector<CaptionRewrite> readJournal(const fs::path& journal) {
    std::vector<CaptionRewrite> rewrites;
    for (const fs::path& entry : journalEntries(journal)) {
        try {
            rewrites.push_back(readJournalEntry(entry).rewrite);
        } catch (const Error&) {
            continue; // Another window may just have undone it.
        }
    }
    return rewrites;
}

std::vector<CaptionRewrite> rewritesOf(const Dataset& dataset, std::vector<CaptionRewrite> rewrites) {
    std::set<std::string_view> files;
    for (const DatasetImage& image : dataset.images)
        files.insert(image.captionFile);
    std::erase_if(rewrites, [&](const CaptionRewrite& rewrite) {
        return std::ranges::none_of(rewrite.edits, [&](const CaptionEdit& edit) { return files.contains(edit.file); });
    });
    return rewrites;
}

JobJournal::JobJournal(const fs::path& journal, const std::string& datasets, const std::string& settings)
    : m_marker(journal / "unfinished" / Hasher().add(datasets).hex()), m_settingsHash(Hasher().add(settings).hex()),
      m_earlier{.entry = newEntryIn(journal, true), .isGenerated = true} {
    const std::vector<std::string> marked = split(isFile(m_marker) ? readFile(m_marker, 1000) : "", ' ');
    if (marked.size() != 2 || marked.front() != m_settingsHash)
        return;
    if (const fs::path entry = journal / fs::path(marked.back()).filename(); isFile(entry)) {
        JournalEntry stored = readJournalEntry(entry);
        m_earlier = std::move(stored.rewrite);
        m_bytes = stored.wholeBytes;
    }
}

CaptionRewrite JobJournal::write(const CaptionEdit& edit) {
    CaptionRewrite rewrite{{edit}, planEdits({edit}), m_earlier.entry, true};
    const std::string record = recordOf(rewrite);
    const uint64_t start = m_bytes;
    try {
        if (start == 0) {
            createFolder(m_marker.parent_path());
            writeDurably(m_marker, concat(m_settingsHash, " ", rewrite.entry.filename()));
            pruneEntriesLike(rewrite.entry);
        }
        File entry(rewrite.entry, File::Mode::Update);
        entry.truncate(start);
        entry.write(start, record);
        entry.sync();
        m_bytes += record.size();
    } catch (const Error&) {
        if (rewrite.changes.front().before)
            throw;
    }
    try {
        applyChanges(rewrite.changes);
    } catch (const Error&) {
        if (std::exchange(m_bytes, start) > start)
            File(rewrite.entry, File::Mode::Update).truncate(start);
        throw;
    }
    return rewrite;
}

} // namespace burnish
