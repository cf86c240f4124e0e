#pragma once

#include <cstdint>
#include <functional>
#include <string>

// Downloads models from the Hugging Face hub into its cache, where cachedModel finds them.
namespace burnish {

// Called several times a second even while nothing arrives, with zeros until the size is known. It may throw to abandon
// the download.
using FetchProgress = std::function<void(uint64_t bytesDone, uint64_t bytesInAll)>;

// Whether every file that Burnish needs is in the cache. It uses no network.
bool isFetched(const std::string& id);

// Does nothing if isFetched, so that a run's base never changes under it. It blocks, on any thread. The program must
// have a QCoreApplication, whose event loop need not be running. `onLicence` gets the model's licence before anything
// is downloaded, or an empty string if it states none.
void fetchModel(const std::string& id, const FetchProgress& onProgress,
                const std::function<void(const std::string& licence)>& onLicence = {});

} // namespace burnish
