#include "data/sources/parquet_file.h"

#include "core/error.h"
#include "core/installation.h"
#include "core/shared_library.h"
#include "core/text.h"
#include "data/images/format.h"
#include "data/sources/file_names.h"

namespace burnish {
namespace {

constexpr const char* downloadAgain = "Download it again.";

// Arrow's message may quote the damaged bytes.
Error unreadableRows(const std::string& path, const std::exception& cause) {
    std::string detail = firstLine(cause.what());
    std::erase_if(detail, [](char letter) { return letter < ' ' || letter > '~'; });
    return badInput(concat(path, " is cut short or damaged (", trimmed(detail), ")."), downloadAgain);
}

} // namespace

ParquetFile::ParquetFile(const DataFile& file) : m_path(file.path) {
    const std::string start = file.readStart(signatureBytes);
    if (const std::string cause = describeFailedDownload(start); !cause.empty() && !start.starts_with("PAR1"))
        throw badInput(concat(m_path, " ", cause, "."), downloadAgain);
    static const Library plugin(pluginsFolder() / "libburnish_parquet.so", Library::Symbols::Checked);
    if (!plugin.isLoaded())
        throw failure(concat(m_path, " needs Apache Arrow, which did not load (", plugin.problem(), ")."),
                      "Install Burnish from its package, or build it with ./run.");
    try {
        plugin.function<decltype(burnishOpenRows)>("burnishOpenRows")(
            file, extensionOf(file.name) == ".arrow" ? RowFormat::ArrowStream : RowFormat::Parquet, m_reader);
    } catch (const std::exception& cause) {
        throw unreadableRows(m_path, cause);
    }
}

std::optional<nlohmann::json> ParquetFile::next() {
    try {
        return m_reader->next();
    } catch (const std::exception& cause) {
        throw unreadableRows(m_path, cause);
    }
}

std::vector<std::string> ParquetFile::labelsOf(const std::string& column) const {
    try {
        return nlohmann::json::parse(m_reader->features()).at("info").at("features").at(column).at("names");
    } catch (const nlohmann::json::exception&) {
        return {};
    }
}

std::string_view bytesIn(const nlohmann::json& cell) {
    if (!cell.is_binary())
        return {};
    return {reinterpret_cast<const char*>(cell.get_binary().data()), cell.get_binary().size()};
}

} // namespace burnish
