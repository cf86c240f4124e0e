#include "data/sources/caption_pairing.h"

#include "core/error.h"
#include "core/text.h"
#include "data/images/format.h"
#include "data/sources/caption_table.h"
#include "data/sources/file_names.h"
#include "data/sources/parquet_shards.h"
#include "data/sources/sidecars.h"
#include "data/sources/table_pairing.h"

#include <algorithm>

namespace burnish {
namespace {

bool startsLikeAnImage(const DataFile& file) {
    try {
        return imageFormatOf(file.readStart(signatureBytes)) != ImageFormat::None;
    } catch (const Error&) {
        return false;
    }
}

// Judged by its columns, not by its name.
bool isCaptionTable(const DataFile& file, const std::string& column) {
    try {
        const CaptionTable table = readCaptionTable(file, column);
        return table.guessedColumn.empty() && !table.holdsOnlyNumbers();
    } catch (const Error&) {
        return false;
    }
}

class CaptionPairer {
public:
    explicit CaptionPairer(const PairingRules& rules) : m_rules(rules) {}

    ImageCandidates pair(Listing listing) {
        std::ranges::sort(listing.files, {}, &DataFile::name);
        const std::set<std::string> skipped =
            m_rules.isFormat1 || m_rules.table ? std::set<std::string>() : dropNonTrainingFiles(listing);
        m_found.findings = std::move(listing.findings);
        for (DataFile& file : listing.files)
            if (!isCaptionOfShard(file.name))
                classify(std::move(file));
        listing.files = {};
        m_found.findings.addNote(concat("Not read, since it has ", holdsNoImages), m_imageless);
        m_found.findings.otherFiles += std::ssize(m_masks);
        for (auto& [image, sidecar] : m_found.images)
            if (const auto mask = m_masks.find(concat(withoutExtension(image.file.name), "-masklabel"));
                mask != m_masks.end())
                image.maskFile = mask->second;

        std::ranges::move(assignSidecars(m_found.images, std::move(m_sidecars), m_rules, m_found.findings),
                          std::back_inserter(m_others));
        if (!m_rules.isFormat1) {
            std::vector<DataFile> nearby = m_rules.nearbyCaptions;
            assignFromCaptionFolders(m_found.images, m_others, m_found.findings);
            assignFromCaptionFolders(m_found.images, nearby, m_found.findings);
        }
        const std::vector<DataFile> tables = selectTables(std::move(m_others));
        assignCaptionPaths(m_found.images, m_rules);
        if (!tables.empty())
            applyTables(m_found, tables, m_rules, skipped);
        readTablesAbove();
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
        if (kind == FileKind::Image || (kind == FileKind::Unknown && startsLikeAnImage(file)))
            m_found.images.push_back({{.file = std::move(file)}});
        else if (kind == FileKind::Caption || isJsonName(file.name))
            m_sidecars.push_back(std::move(file));
        else if (kind == FileKind::Mask)
            m_masks.emplace(withoutExtension(file.name), std::make_shared<DataFile>(file));
        else if (kind == FileKind::Table)
            m_others.push_back(std::move(file));
        else if (kind == FileKind::Archive)
            m_found.archives.push_back(std::move(file));
        else if (kind == FileKind::Config)
            m_found.configs.push_back(std::move(file));
        else if (kind == FileKind::RawPhoto) // Many have a TIFF header, and would decode as just a thumbnail.
            report(file.name, file.path + " is a camera's raw file. Export it as a JPEG or a PNG.");
        else if (kind == FileKind::Parquet && !m_rules.table && !m_rules.isFormat1)
            classifyParquet(std::move(file));
        else
            ++m_found.findings.otherFiles;
    }

    void classifyParquet(DataFile file) {
        try {
            if (ParquetSummary summary = summariseParquet(file); !summary.imageColumns.empty())
                m_found.shards.push_back(std::move(summary));
            else if (summary.namesFiles)
                m_others.push_back(std::move(file));
            else
                m_imageless.push_back(file.path);
        } catch (const Error& error) {
            if (isNamedAsMetadata(file.name)) // It is reported as a table, so that no image goes without its caption.
                m_others.push_back(std::move(file));
            else
                report(file.name, error.withRemedy());
        }
    }

    // Picks the tables to read from the files that are no image's sidecar.
    std::vector<DataFile> selectTables(std::vector<DataFile> unpaired) {
        std::vector<DataFile> tables;
        std::vector<std::string> orphans;
        const auto isNamedTable = [](const DataFile& file) {
            return isTable(file.name) && isNamedAsMetadata(file.name);
        };
        const bool lacksCaptions = !m_rules.isFormat1 &&
                                   std::ranges::none_of(m_found.images, &ImageCandidate::hasCaption) &&
                                   std::ranges::none_of(unpaired, isNamedTable);
        for (DataFile& file : unpaired) {
            if (!isTable(file.name))
                orphans.push_back(file.path);
            else if (!isNamedTable(file) && (m_rules.table || isJsonName(file.name)))
                ++m_found.findings.otherFiles;
            else if (isNamedTable(file) || (lacksCaptions && isCaptionTable(file, m_rules.captionColumn)))
                tables.push_back(std::move(file));
            else
                note(file.path +
                     " is not read. If it holds captions, give that file itself, or put `metadata` in its name.");
        }
        m_found.findings.addNote("Caption files that go with no image", orphans);
        return m_rules.table ? std::vector{*m_rules.table} : tables;
    }

    void readTablesAbove() {
        for (const DataFile& file : m_rules.nearbyCaptions)
            if (isTable(file.name) && !m_found.images.empty() &&
                std::ranges::none_of(m_found.images, &ImageCandidate::hasCaption))
                applyTableAbove(m_found, file, m_rules);
    }

    const PairingRules& m_rules;
    ImageCandidates m_found;
    std::vector<DataFile> m_sidecars; // Possible caption files.
    std::vector<DataFile> m_others;
    std::vector<std::string> m_imageless;                           // Parquet files, such as lists of URLs.
    std::map<std::string, std::shared_ptr<const DataFile>> m_masks; // By name, less the extension.
};

} // namespace

bool ImageCandidate::hasTextSidecar() const {
    return sidecar && !isJsonName(sidecar->name);
}

void ImageCandidates::append(ImageCandidates more) {
    std::ranges::move(more.images, std::back_inserter(images));
    findings.add(more.findings);
}

ImageCandidates pairFiles(Listing listing, const PairingRules& rules) {
    return CaptionPairer(rules).pair(std::move(listing));
}

} // namespace burnish
