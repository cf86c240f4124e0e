#include "data/sources/table_pairing.h"

#include "core/text.h"
#include "core/text_file.h"
#include "data/sources/file_names.h"
#include "data/sources/image_index.h"

#include <algorithm>

namespace burnish {
namespace {

class TablePairer {
public:
    TablePairer(ImageCandidates& found, const PairingRules& rules, const std::set<std::string>& skipped)
        : m_found(found), m_rules(rules), m_skipped(skipped), m_index(found.images), m_tableOf(found.images.size()) {}

    void read(const std::vector<DataFile>& tables) {
        const bool hasCaptionFiles =
            std::ranges::any_of(m_found.images, [](const ImageCandidate& each) { return each.sidecar != nullptr; });
        const bool needsTables = !hasCaptionFiles || !m_rules.captionColumn.empty();
        for (const DataFile& table : tables) {
            try {
                apply(table, readCaptionTable(table, m_rules.captionColumn));
            } catch (const Error& error) {
                if (error.kind() == ErrorKind::Incompatible && (needsTables || m_rules.table))
                    throw badInput(error.problem(), error.remedy());
                if (m_rules.table)
                    throw;
                reportUnread(table, error.withRemedy());
            }
        }
        for (const auto& [folder, reason] : m_errors)
            flagMissingCaptions(m_found, folder, reason);
        for (size_t index = 0; index < m_tableOf.size(); ++index) {
            DatasetImage& image = m_found.images[index].image;
            if (m_tableOf[index] != nullptr)
                image.captionError.clear();
            else if (m_lacksImages && !m_found.images[index].sidecar && !isUtf8(image.file.path))
                image.captionError = "Its name is not UTF-8, so no row of a table can name it. Rename it.";
        }
        if (m_rules.table)
            dropUnlistedImages();
    }

private:
    void note(std::string message) { m_found.findings.notes.push_back(std::move(message)); }

    std::string folderFor(const DataFile& table) const {
        return std::string(m_rules.table ? "" : folderOf(table.name));
    }

    void reportUnread(const DataFile& table, const std::string& reason) {
        m_found.findings.problems.push_back({table.name, reason});
        m_errors.try_emplace(folderFor(table), reason);
    }

    // Many programs write an unrelated metadata.json.
    void reportEmpty(const DataFile& table) {
        const std::string reason =
            table.path + " gives no captions. Give it the columns `file_name` and `text`, or move it away.";
        if (isJsonName(table.name) && table.stamp.bytes > 0)
            note(reason);
        else
            reportUnread(table, reason);
    }

    void apply(const DataFile& table, const CaptionTable& content) {
        for (const std::string& reason : content.errors)
            reportUnread(table, reason);
        if (content.rows.empty() && content.errors.empty())
            reportEmpty(table);
        if (!content.guessedColumn.empty() && content.holdsOnlyNumbers() && !m_rules.isFormat1) {
            reportUnread(table, concat(table.path, " has no column `text`, and `", content.guessedColumn,
                                       "` holds only numbers. If they are the captions, name it as `caption_column`."));
            return;
        }
        if (!content.guessedColumn.empty())
            note(concat(table.path, " has no column `text`, so `", content.guessedColumn,
                        "` is used for the captions."));
        const size_t earlierProblems = m_found.findings.problems.size();
        const DataFile* conflicting = nullptr;
        const std::vector<std::optional<size_t>> images = m_index.findAll(folderFor(table), content.rows);
        for (size_t position = 0; position < images.size(); ++position) {
            if (!images[position])
                reportMissing(table, content.rows[position]);
            else if (!addRow(table, content.rows[position], *images[position]))
                conflicting = m_tableOf[*images[position]];
        }
        if (conflicting != nullptr)
            note(
                concat(conflicting->path, " and ", table.path, " caption some images differently. The first is used."));
        if (!images.empty() && m_found.findings.problems.size() - earlierProblems == images.size())
            m_errors.try_emplace(folderFor(table), m_found.findings.problems[earlierProblems].message);
    }

    // False if an earlier table gave a different caption.
    bool addRow(const DataFile& table, const CaptionRow& row, size_t image) {
        const std::string listed = row.alternatives(m_rules.captionLines);
        std::string& text = m_found.images[image].image.text;
        if (text.empty())
            m_tableOf[image] = &table;
        if (listed.empty() || text == listed)
            return true;
        if (m_tableOf[image] == &table && text.size() <= maxCaptionBytes)
            text += concat(text.empty() ? "" : "\n", listed); // Several rows are alternatives.
        return m_tableOf[image] == &table;
    }

    void reportMissing(const DataFile& table, const CaptionRow& row) {
        const std::string path = normalisePath(row.file);
        const std::string name = isAbsolute(path) ? path : folderFor(table) + path;
        const std::string location = row.location.empty() ? table.path : concat(table.path, ", ", row.location, ",");
        if (path.empty()) {
            reportUnread(table, location + " names no image. Correct or remove the row.");
        } else if (constexpr size_t longestPath = 1000; row.file.size() > longestPath) {
            reportUnread(table,
                         concat(location, " has ", formatBytes(row.file.size()),
                                " of text for its image, perhaps in base64. Give the images as files or as bytes."));
        } else if (!m_skipped.contains(name)) {
            m_lacksImages = true;
            m_found.findings.problems.push_back(
                {name, concat(location, " names ", row.file,
                              path.starts_with("../") ? ", which leads outside its folder." : ", which is missing.",
                              " Correct or remove the row.")});
        }
    }

    // Keeps images that an unreadable row may list.
    void dropUnlistedImages() {
        std::vector<ImageCandidate> listed;
        for (size_t index = 0; index < m_tableOf.size(); ++index)
            if (m_tableOf[index] != nullptr || !m_found.images[index].image.captionError.empty())
                listed.push_back(std::move(m_found.images[index]));
        if (const auto others = std::ssize(m_tableOf) - std::ssize(listed); others > 0)
            note(concat(m_rules.table->path, " does not list ", counted(others, "other image"),
                        " there. Only what it lists is used."));
        m_found.images = std::move(listed);
    }

    ImageCandidates& m_found;
    const PairingRules& m_rules;
    const std::set<std::string>& m_skipped;
    ImageIndex m_index;
    std::vector<const DataFile*> m_tableOf;      // For each image, the one that lists it.
    std::map<std::string, std::string> m_errors; // The first error for each table's folder.
    bool m_lacksImages = false;
};

} // namespace

void applyTables(ImageCandidates& found, const std::vector<DataFile>& tables, const PairingRules& rules,
                 const std::set<std::string>& skipped) {
    TablePairer(found, rules, skipped).read(tables);
}

void applyTableAbove(ImageCandidates& found, const DataFile& table, const PairingRules& rules) {
    const std::string& anyPath = found.images.front().image.file.path;
    const size_t start = folderOf(table.path).size();
    const std::string folder = anyPath.substr(start, anyPath.find('/', start) - start);
    CaptionTable content;
    try {
        content = readCaptionTable(table, rules.captionColumn);
    } catch (const Error& error) {
        content.errors = {error.withRemedy()};
    }
    std::vector<CaptionRow> rows;
    for (CaptionRow& row : content.rows) {
        const std::string path = "/" + normalisePath(row.file);
        const size_t position = isAbsolute(path.substr(1)) ? path.rfind("/" + folder + "/") : 0;
        if (position != std::string::npos && path.substr(position).starts_with("/" + folder + "/"))
            row.file = path.substr(position + folder.size() + 2);
        else if (!isNamedAsImages(folder) || path.rfind('/') > 0)
            continue;
        rows.push_back(std::move(row));
    }
    const std::vector<std::optional<size_t>> images = ImageIndex(found.images).findAll("", rows);
    for (size_t position = 0; position < rows.size(); ++position) {
        if (const std::string listed = rows[position].alternatives(rules.captionLines);
            images[position] && !listed.empty()) {
            std::string& text = found.images[*images[position]].image.text;
            text += concat(text.empty() ? "" : "\n", listed);
        }
    }
    const bool matchesAnyImage = std::ranges::any_of(images, [](const auto& each) { return each.has_value(); });
    if (matchesAnyImage)
        found.findings.notes.push_back(concat("Captions are read from ", table.path, ", above the images."));
    if (content.errors.empty())
        return;
    found.findings.problems.push_back({"../" + table.name, content.errors.front()});
    if (matchesAnyImage || isNamedAsImages(folder))
        flagMissingCaptions(found, "", content.errors.front());
}

void flagMissingCaptions(ImageCandidates& found, std::string_view folder, const std::string& reason) {
    for (ImageCandidate& candidate : found.images)
        if (DatasetImage& image = candidate.image;
            image.file.name.starts_with(folder) && !candidate.hasCaption() && image.captionError.empty())
            image.captionError = reason;
}

} // namespace burnish
