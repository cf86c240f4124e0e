#include "ui/data/caption_journal.h"

#include "core/text.h"

#include <QDataStream>
#include <QIODevice>
#include <chrono>
#include <set>

namespace burnish {
namespace {

using JournalRows = QList<QByteArrayList>; // The file, the texts before and after, and the bytes after and before.

std::set<fs::path> journalEntries(const fs::path& journal) {
    std::set<fs::path> entries;
    for (const fs::path& entry : entriesOf(journal))
        if (!isPartial(entry))
            entries.insert(entry);
    return entries;
}

CaptionRewrite readJournalEntry(const fs::path& entry) {
    JournalRows rows;
    const QByteArray bytes = QByteArray::fromStdString(readFile(entry, UINT32_MAX));
    QDataStream stream(bytes);
    stream >> rows;
    CaptionRewrite rewrite{.entry = entry};
    for (const QByteArrayList& row : rows) {
        const auto cell = [&](int index) { return row.value(index).toStdString(); };
        rewrite.edits.push_back({cell(0), cell(1), cell(2)});
        rewrite.changes.push_back({cell(0), row.size() > 4 ? std::optional(cell(4)) : std::nullopt, cell(3)});
    }
    return rewrite;
}

} // namespace

void addToJournal(const fs::path& journal, CaptionRewrite& rewrite) {
    constexpr size_t maxEntries = 200;
    JournalRows rows;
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
    const fs::path entry = journal / zeroPadded(std::chrono::system_clock::now().time_since_epoch().count(), 20);
    try {
        createFolder(journal);
        writeDurably(entry, bytes.toStdString());
        rewrite.entry = entry;
    } catch (const Error&) {
        return;
    }
    for (std::set<fs::path> entries = journalEntries(journal); entries.size() > maxEntries;)
        removeQuietly(entries.extract(entries.begin()).value());
}

std::vector<CaptionRewrite> readJournal(const fs::path& journal) {
    std::vector<CaptionRewrite> rewrites;
    for (const fs::path& entry : journalEntries(journal)) {
        try {
            rewrites.push_back(readJournalEntry(entry));
        } catch (const Error&) {
            continue; // Another window may just have undone it.
        }
    }
    return rewrites;
}

} // namespace burnish
