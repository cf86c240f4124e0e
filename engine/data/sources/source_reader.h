#pragma once

#include "data/sources/pairing.h"
#include "recipe/recipe.h"

#include <map>

namespace burnish {

// Finds the images that a path stands for, whatever it leads to, without reading them.
class SourceReader {
public:
    // `format1` is as in ScanOptions.
    SourceReader(Cache& cache, Poll poll, const Dataset* format1)
        : m_cache(cache), m_poll(std::move(poll)), m_format1(format1) {}

    Candidates read(const DataSource& source);

private:
    Candidates readPath(const DataSource& source, const PairingRules& rules);
    Candidates readStored(const DataSource& source, const PairingRules& rules, const Error& cause);
    Candidates readFolder(const fs::path& folder, Depth depth, const PairingRules& rules);
    Candidates pairFolder(const fs::path& folder, Depth depth, PairingRules rules);
    Candidates readArchive(const DataFile& archive, const std::string& prefix, PairingRules rules);
    Candidates readTable(const DataFile& table, PairingRules rules);
    Candidates readConfig(const DataFile& file, const PairingRules& rules);
    Candidates readLoose(const DataFile& file, const PairingRules& rules);
    std::optional<Candidates> followConfigIn(const fs::path& folder, Candidates& found, const PairingRules& rules);

    Cache& m_cache;
    Poll m_poll;
    const Dataset* m_format1;
    std::map<std::string, Candidates> m_neighbours; // Of loose files, by folder.
};

} // namespace burnish
