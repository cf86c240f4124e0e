#include "data/sources/pairing.h"

#include "core/error.h"
#include "core/text.h"
#include "data/pictures/format.h"
#include "data/sources/caption_table.h"
#include "data/sources/names.h"
#include "data/sources/picture_index.h"
#include "data/sources/sidecars.h"

#include <algorithm>

namespace burnish {
namespace {

constexpr const char* parquetAdvice = " is a Parquet or Arrow table, which is not read. Convert it to pictures with a "
                                      "metadata.jsonl: load it with Hugging Face's `datasets`, save each row's image, "
                                      "and write a line with its `file_name` and `text`. docs/data.md has the script.";

bool startsLikeAPicture(const DataFile& file) {
    try {
        return pictureFormatOf(file.readStart(signatureBytes)) != PictureFormat::None;
    } catch (const Error&) {
        return false;
    }
}

class Pairing {
public:
    explicit Pairing(const PairingRules& rules) : m_rules(rules) {}

    Candidates of(Listing listing) {
        m_found.findings = std::move(listing.findings);
        std::ranges::sort(listing.files, {}, &DataFile::name);
        for (DataFile& file : listing.files)
            classify(std::move(file));
        listing.files = {};
        m_found.findings.otherFiles += std::ssize(m_masks);
        for (auto& [picture, sidecar] : m_found.pictures)
            if (const auto mask = m_masks.find(concat(withoutExtension(picture.file.name), "-masklabel"));
                mask != m_masks.end())
                picture.maskFile = mask->second;

        std::ranges::move(assignSidecars(m_found.pictures, std::move(m_sidecars), m_rules, m_found.findings),
                          std::back_inserter(m_others));
        const std::vector<DataFile> tables = sortOutTables(std::move(m_others));
        placeCaptionFiles(m_found.pictures, m_rules);
        if (!tables.empty())
            applyTables(tables);
        return std::move(m_found);
    }

private:
    void report(const std::string& name, std::string message) {
        m_found.findings.problems.push_back({name, std::move(message)});
    }

    void note(std::string message) { m_found.findings.notes.push_back(std::move(message)); }

    void classify(DataFile file) {
        const FileKind kind =
            extensionOf(file.name) == m_rules.captionExtension ? FileKind::Caption : kindByName(file.name);
        if (kind == FileKind::Picture || (kind == FileKind::Unknown && startsLikeAPicture(file)))
            m_found.pictures.push_back({{.file = std::move(file)}});
        else if (kind == FileKind::Caption || extensionOf(file.name) == ".json")
            m_sidecars.push_back(std::move(file));
        else if (kind == FileKind::Mask)
            m_masks.emplace(withoutExtension(file.name), std::make_shared<DataFile>(file));
        else if (kind == FileKind::Table)
            m_others.push_back(std::move(file));
        else if (kind == FileKind::Archive)
            m_found.archives.push_back(std::move(file));
        else if (kind == FileKind::Config)
            m_found.configs.push_back(std::move(file));
        else if (kind == FileKind::RawPhoto) // Many start as a TIFF does, with only a thumbnail in it.
            report(file.name, file.path + " is a camera's raw file. Export it as a JPEG or a PNG.");
        else if (kind == FileKind::Parquet)
            report(file.name, file.path + parquetAdvice);
        else
            ++m_found.findings.otherFiles;
    }

    // Of the files that no picture has taken for its own, the tables to read.
    std::vector<DataFile> sortOutTables(std::vector<DataFile> untaken) {
        std::vector<DataFile> tables;
        std::vector<std::string> orphans;
        for (DataFile& file : untaken) {
            if (kindByName(file.name) != FileKind::Table)
                orphans.push_back(file.path);
            else if (isNamedAsMetadata(file.name))
                tables.push_back(std::move(file));
            else if (!m_rules.table && extensionOf(file.name) != ".json")
                note(file.path +
                     " is not read. If it holds captions, give that file itself, or put `metadata` in its name.");
            else
                ++m_found.findings.otherFiles;
        }
        m_found.findings.noteSome("Caption files that go with no picture", orphans);
        return m_rules.table ? std::vector{*m_rules.table} : tables;
    }

    void applyTables(const std::vector<DataFile>& tables) {
        const PictureIndex index(m_found.pictures);
        m_tableOf.resize(m_found.pictures.size());
        const bool hasCaptionFiles =
            std::ranges::any_of(m_found.pictures, [](const Candidate& each) { return each.sidecar != nullptr; });
        const bool needsTables = !hasCaptionFiles || !m_rules.captionColumn.empty();
        for (const DataFile& table : tables) {
            try {
                apply(table, readCaptionTable(table, m_rules.captionColumn), index);
            } catch (const Error& error) {
                if ((error.kind() == ErrorKind::Misfit && needsTables) || m_rules.table)
                    throw badInput(error.problem(), error.remedy());
                report(table.name, error.withRemedy());
            }
        }
        if (m_rules.table)
            keepWhatIsListed();
    }

    void apply(const DataFile& table, const CaptionTable& content, const PictureIndex& index) {
        for (const std::string& fault : content.faults)
            report(table.name, fault);
        if (content.rows.empty() && content.faults.empty())
            note(table.path + " gives no captions. A table needs a column `file_name` and a column `text`.");
        if (!content.guessedColumn.empty())
            note(concat(table.path, " has no column `text`, so `", content.guessedColumn,
                        "` is taken for the captions."));
        const std::string folder(m_rules.table ? "" : folderOf(table.name));
        const DataFile* rival = nullptr;
        const std::vector<std::optional<size_t>> pictures = index.findAll(folder, content.rows);
        for (size_t place = 0; place < pictures.size(); ++place) {
            const CaptionRow& row = content.rows[place];
            const std::optional<size_t> found = pictures[place];
            if (!found) {
                reportMissing(table, folder, row);
                continue;
            }
            std::string& text = m_found.pictures[*found].picture.text;
            if (text.empty())
                m_tableOf[*found] = &table;
            if (m_tableOf[*found] != &table)
                rival = text != row.text && !row.text.empty() ? m_tableOf[*found] : rival;
            else if (!row.text.empty() && text != row.text && text.size() <= maxCaptionBytes)
                text += concat(text.empty() ? "" : "\n", row.text); // Several rows are alternatives.
        }
        if (rival != nullptr)
            note(concat(rival->path, " and ", table.path, " caption some pictures differently. The first is used."));
    }

    void reportMissing(const DataFile& table, const std::string& folder, const CaptionRow& row) {
        const std::string path = tidyPath(row.file);
        const std::string place = row.place.empty() ? table.path : concat(table.path, ", ", row.place, ",");
        if (path.empty())
            report(table.name, place + " names no picture. Correct or remove the row.");
        else
            report(isAbsolute(path) ? path : folder + path,
                   concat(place, " names ", row.file,
                          path.starts_with("../") ? ", which leads outside its folder." : ", which is missing.",
                          " Correct or remove the row."));
    }

    void keepWhatIsListed() {
        std::vector<Candidate> listed;
        for (size_t index = 0; index < m_tableOf.size(); ++index)
            if (m_tableOf[index] != nullptr)
                listed.push_back(std::move(m_found.pictures[index]));
        if (const auto others = std::ssize(m_tableOf) - std::ssize(listed); others > 0)
            note(concat(m_rules.table->path, " does not list ", counted(others, "other picture"),
                        " there. Only what it lists is used."));
        m_found.pictures = std::move(listed);
    }

    const PairingRules& m_rules;
    Candidates m_found;
    std::vector<DataFile> m_sidecars; // Files that may be one picture's own.
    std::vector<DataFile> m_others;
    std::map<std::string, std::shared_ptr<const DataFile>> m_masks; // By name, less the extension.
    std::vector<const DataFile*> m_tableOf;                         // For each picture, the one that lists it.
};

} // namespace

bool Candidate::hasTextSidecar() const {
    return sidecar && extensionOf(sidecar->name) != ".json";
}

void Candidates::append(Candidates more) {
    std::ranges::move(more.pictures, std::back_inserter(pictures));
    findings.add(more.findings);
}

Candidates pairFiles(Listing listing, const PairingRules& rules) {
    return Pairing(rules).of(std::move(listing));
}

} // namespace burnish
