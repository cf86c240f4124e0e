#include "data/sources/parquet_shards.h"

#include "core/hash.h"
#include "core/text.h"
#include "data/images/format.h"
#include "data/sources/file_names.h"
#include "data/sources/parquet_file.h"
#include "data/sources/table_columns.h"
#include "data/sources/unpacking.h"

#include <algorithm>
#include <map>

namespace burnish {
namespace {

using nlohmann::json;

std::string listColumns(const std::vector<std::string>& names) {
    return concat("`", join(names, "`, `"), "`");
}

// A member for each row's image, and last, one with a JSON array of the rows' other cells.
std::vector<ArchiveMember> unpackRows(ParquetFile& file, const std::string& imageColumn, const Cache::Sink& sink,
                                      const Poll& poll) {
    std::vector<ArchiveMember> members;
    uint64_t written = 0;
    const auto add = [&](const std::string& name, std::string_view bytes) {
        members.push_back({name, written, bytes.size()});
        sink(bytes);
        written += bytes.size();
    };
    const auto nextRow = [&]() -> std::optional<json> {
        try {
            return file.next();
        } catch (const Error& error) {
            members.push_back({.error = error.withRemedy()});
            return std::nullopt;
        }
    };
    json rows = json::array();
    while (std::optional<json> row = nextRow()) {
        poll();
        const std::string_view image = bytesIn((*row)[imageColumn]);
        add(concat(zeroPadded(std::ssize(rows), 6), "-", Hasher().add(image).hex().substr(0, 8)), image);
        std::erase_if(row->get_ref<json::object_t&>(), [](const auto& cell) { return cell.second.is_binary(); });
        rows.push_back(std::move(*row));
    }
    add("rows", rows.dump(-1, ' ', false, json::error_handler_t::replace));
    return members;
}

bool mayHoldCaptions(const std::string& column) {
    return std::ranges::any_of(std::array{"caption", "description", "prompt", "tags", "text"},
                               [&](const char* word) { return asciiLower(column).find(word) != std::string::npos; });
}

class ShardReader {
public:
    ShardReader(const std::string& captionColumn, Cache& cache, const Poll& poll)
        : m_wanted(captionColumn), m_cache(cache), m_poll(poll) {}

    void read(const ParquetSummary& shard, const std::string& prefix) {
        const std::optional<std::string> imageColumn = chooseImages(shard);
        if (!imageColumn)
            return;
        ParquetFile file(shard.file);
        const ArchiveContents contents = unpackOnce(
            shard.file, [&](const Cache::Sink& sink) { return unpackRows(file, *imageColumn, sink, m_poll); }, m_cache,
            m_poll);
        const json rows = json::parse(contents.fileOf(contents.members.back(), shard.file, "").read(UINT64_MAX));
        const ChosenCaptions captions = chooseCaptions(shard.file, file, rows);
        for (size_t index = 0; index < rows.size(); ++index) {
            m_poll();
            const ArchiveMember& member = contents.members[index];
            DatasetImage image{.file = contents.fileOf(member, shard.file, prefix),
                               .text = captions.of(rows[index]),
                               .captionError = captions.error};
            if (member.bytes == 0)
                report(image.file, concat(shard.file.path, " has no image in row ", index, ", which is left out."));
            else
                add(std::move(image), shard.file.isMember() ? "" : concat(shard.file.path, ".", member.name, ".txt"));
        }
        if (const std::string& damage = contents.members[rows.size()].error; !damage.empty())
            report(shard.file, damage);
    }

    ImageCandidates finish() {
        for (const auto& [what, paths] : m_notes)
            m_found.findings.addNote(what, paths);
        return std::move(m_found);
    }

private:
    struct ChosenCaptions {
        std::string column;
        std::vector<std::string> labels;
        std::string error;

        std::string of(const json& row) const {
            if (column.empty() || !row.contains(column))
                return "";
            if (const json& cell = row[column]; !labels.empty() && cell.is_number())
                return cell.get<size_t>() < labels.size() ? labels[cell.get<size_t>()] : ""; // -1 is no label.
            return textIn(row, column);
        }
    };

    void report(const DataFile& file, const std::string& message) {
        m_found.findings.problems.push_back({file.name, message});
    }

    void add(DatasetImage image, const std::string& captionFile) {
        image.captionFile = captionFile;
        m_found.images.push_back({std::move(image), isFile(captionFile)
                                                        ? std::make_shared<DataFile>(DataFile::onDisk(captionFile))
                                                        : nullptr});
    }

    std::optional<std::string> chooseImages(const ParquetSummary& shard) {
        const std::vector<std::string>& columns = shard.imageColumns;
        if (columns.size() == 1)
            return columns.front();
        if (std::ranges::count(columns, "image") > 0) {
            m_notes[concat("Of the images in ", listColumns(columns), ", only `image` is trained")].push_back(
                shard.file.path);
            return "image";
        }
        report(shard.file, concat(shard.file.path, " has several images in a row: ", listColumns(columns),
                                  ". Save each column as a folder. For edits, give the sources as `references`."));
        return std::nullopt;
    }

    // A shard often has texts that are no captions, such as a licence or an id, so the only one is not simply taken.
    ChosenCaptions chooseCaptions(const DataFile& shard, const ParquetFile& file, const json& rows) {
        std::set<std::string> seen;
        for (const json& row : rows)
            for (const auto& [key, cell] : row.items())
                if (!seen.contains(key) &&
                    (cell.is_string() || cell.is_array() || (!m_wanted.empty() && cell.is_number())))
                    seen.insert(key);
        const std::vector<std::string> columns(seen.begin(), seen.end());
        if (const auto found = findCaptionColumn(columns, m_wanted))
            return {columns[*found], file.labelsOf(columns[*found])};
        if (!m_wanted.empty() && !rows.empty())
            throw badInput(concat(shard.path, " has no captions in a column `", m_wanted, "`",
                                  columns.empty() ? "" : ": it has " + listColumns(columns), "."),
                           "Correct `caption_column` in the recipe's `data`.");
        std::vector<std::string> likely;
        std::ranges::copy_if(columns, std::back_inserter(likely), mayHoldCaptions);
        if (likely.size() > 1)
            return {.error = concat(shard.path, " does not show which of ", listColumns(likely),
                                    " holds the captions. Name it as `caption_column` in the recipe's `data`.")};
        if (likely.size() == 1) {
            m_notes[concat("There is no column `text`, so ", listColumns(likely), " is used for the captions")]
                .push_back(shard.path);
            return {likely.front()};
        }
        if (!columns.empty())
            m_notes[concat("Uncaptioned, unless `caption_column` names one of the texts in ", listColumns(columns))]
                .push_back(shard.path);
        return {};
    }

    const std::string& m_wanted;
    Cache& m_cache;
    const Poll& m_poll;
    ImageCandidates m_found;
    std::map<std::string, std::vector<std::string>> m_notes; // The shards that each is about.
};

} // namespace

ParquetSummary summariseParquet(const DataFile& file) {
    constexpr int sampledRows = 32; // The first may be empty.
    ParquetFile rows(file);
    std::set<std::string> images;
    ParquetSummary summary{file, rows.rowCount()};
    std::optional<json> row;
    for (int index = 0; index < sampledRows && (row = rows.next()); ++index) {
        for (const auto& [key, cell] : row->items()) {
            if (imageFormatOf(bytesIn(cell)) != ImageFormat::None)
                images.insert(key);
            summary.namesFiles |= cell.is_string() && findFileColumn({key});
        }
    }
    summary.imageColumns.assign(images.begin(), images.end());
    return summary;
}

ImageCandidates readShards(const std::vector<ParquetSummary>& shards, bool isInFolder, const std::string& captionColumn,
                           Cache& cache, const Poll& poll) {
    ShardReader reader(captionColumn, cache, poll);
    for (const ParquetSummary& shard : shards)
        reader.read(shard, isInFolder ? shard.file.name + "/" : "");
    return reader.finish();
}

bool isCaptionOfShard(std::string_view name) {
    return kindByName(name) == FileKind::Caption &&
           kindByName(withoutExtension(withoutExtension(name))) == FileKind::Parquet;
}

} // namespace burnish
