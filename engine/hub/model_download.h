#pragma once

#include "core/notice.h"

#include <cstdint>
#include <functional>
#include <string>

// Downloads models from the Hugging Face hub into its cache, where cachedModel finds them.
namespace burnish {

// Called several times a second even while nothing arrives, with zeros until the size is known. It may throw to abandon
// the download.
using FetchProgress = std::function<void(uint64_t bytesDone, uint64_t bytesInAll)>;

// The callback may throw to cancel.
using StageProgress = std::function<void(const std::string& stage, int64_t done, int64_t total)>;
// Reports the download of `name` as a stage, in megabytes.
FetchProgress downloadStage(const std::string& name, StageProgress onProgress);

// Whether every file that Burnish needs is in the cache. It uses no network.
bool isFetched(const std::string& id);

// Does nothing if isFetched, so that a run's base never changes under it. It blocks, on any thread. The program must
// have a QCoreApplication, whose event loop need not be running. `notify` is told the model's size and
// licence before anything is downloaded.
void fetchModel(const std::string& id, const FetchProgress& onProgress, const Notify& notify = {});
// The same, as one stage of a job.
void fetchAsStage(const std::string& id, const Notify& notify, const StageProgress& onProgress);

} // namespace burnish
