#pragma once

#include "data/sources/caption_pairing.h"

// Parquet files that hold their images, as the Hugging Face hub keeps datasets.
namespace burnish {

inline constexpr const char* holdsNoImages =
    "neither images nor a column such as `file_name`, and Burnish does not download from URLs";

// Looks at the first rows.
ParquetSummary summariseParquet(const DataFile& file);

// An image is named by its row, from 0, and the start of its hash: `000012-1a2b3c4d`, after its shard's name and a
// slash if `isInFolder`. Its caption file, which overrides the row, lies beside: `a.parquet.000012-1a2b3c4d.txt`.
ImageCandidates readShards(const std::vector<ParquetSummary>& shards, bool isInFolder, const std::string& captionColumn,
                           Cache& cache, const Poll& poll);
bool isCaptionOfShard(std::string_view name);

} // namespace burnish
