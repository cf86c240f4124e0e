#pragma once

#include "data/sources/caption_pairing.h"
#include "recipe/recipe.h"

#include <map>

namespace burnish {

// Lists a source's images without decoding them. A source is a folder, an archive, a table, a shard, a kohya config or
// an image.
class SourceReader {
public:
    // `format1` is as in ScanOptions.
    SourceReader(Cache& cache, Poll poll, const Dataset* format1Dataset)
        : m_cache(cache), m_poll(std::move(poll)), m_format1Dataset(format1Dataset) {}

    ImageCandidates read(const DataSource& source);

private:
    ImageCandidates readPath(const DataSource& source, const PairingRules& rules);
    ImageCandidates readStored(const DataSource& source, const PairingRules& rules, const Error& cause);
    ImageCandidates readFolder(const fs::path& folder, Depth depth, const PairingRules& rules);
    ImageCandidates pairFolder(const fs::path& folder, Depth depth, PairingRules rules);
    ImageCandidates readArchive(const DataFile& archive, const std::string& prefix, PairingRules rules);
    ImageCandidates readParquet(const DataFile& file, const PairingRules& rules);
    void useShards(ImageCandidates& found, const PairingRules& rules);
    ImageCandidates readTable(const DataFile& table, PairingRules rules);
    ImageCandidates readConfig(const DataFile& file, const PairingRules& rules);
    ImageCandidates readLoose(const DataFile& file, const PairingRules& rules);
    std::optional<ImageCandidates> followConfigIn(const fs::path& folder, ImageCandidates& found,
                                                  const PairingRules& rules);

    Cache& m_cache;
    Poll m_poll;
    const Dataset* m_format1Dataset;
    std::map<std::string, ImageCandidates> m_neighbours; // The images beside each single file, by folder.
};

} // namespace burnish
