#include "hub/dinov2_download.h"

#include "core/error.h"
#include "core/hub_cache.h"
#include "core/os_resources.h"
#include "core/text.h"

namespace burnish {
namespace {

constexpr const char* dinov2Id = "facebook/dinov2-small";

std::string chosenDinov2() {
    return environmentVariable("BURNISH_DINOV2");
}

} // namespace

bool isDinov2TurnedOff() {
    return chosenDinov2() == "none";
}

bool needsDinov2Download() {
    return chosenDinov2().empty() && !isFetched(dinov2Id);
}

fs::path fetchDinov2(const FetchProgress& onProgress) {
    if (const std::string chosen = chosenDinov2(); !chosen.empty()) {
        if (!isFolder(resolvePath(chosen)))
            throw badInput(concat("BURNISH_DINOV2 is ", chosen, ", which is not a folder."),
                           concat("Unset it, or name a copy of ", dinov2Id, "."));
        return resolvePath(chosen);
    }
    try {
        fetchModel(dinov2Id, onProgress);
    } catch (const Error& error) {
        throw failure(error.problem(), concat("Try again once Hugging Face can be reached, or set BURNISH_DINOV2 to a "
                                              "folder with a copy of ",
                                              dinov2Id, "."));
    }
    return cachedModel(dinov2Id).value();
}

} // namespace burnish
