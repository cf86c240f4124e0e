#include "data/hold_out.h"

#include "core/error.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <set>

namespace burnish {

int64_t holdOut(Dataset& dataset, double share, const Dataset& known) {
    if (share == 0)
        return 0;
    enum class Past : std::uint8_t { HeldOut, Unseen, Trained };
    std::map<std::string_view, Past> pasts;
    for (const DatasetPicture& picture : known.pictures)
        pasts[picture.facts.hash] = picture.heldOut ? Past::HeldOut : Past::Trained;
    std::set<std::pair<Past, std::string_view>> queue;
    const auto isSubject = [](const DatasetPicture& picture) { return !picture.treatment.isClass; };
    for (const DatasetPicture& picture : dataset.pictures | std::views::filter(isSubject))
        queue.emplace(pasts.try_emplace(picture.facts.hash, Past::Unseen).first->second, picture.facts.hash);
    if (queue.size() < 2)
        throw badInput("`validate.hold_out` would leave no picture to train on.", "Add pictures, or set it to 0.");

    const int64_t count =
        std::clamp<int64_t>(std::lround(share * static_cast<double>(queue.size())), 1, std::ssize(queue) - 1);
    const auto firstTrained = *std::next(queue.begin(), count);
    for (DatasetPicture& picture : dataset.pictures | std::views::filter(isSubject))
        picture.heldOut =
            std::pair<Past, std::string_view>(pasts.at(picture.facts.hash), picture.facts.hash) < firstTrained;
    return std::count_if(queue.begin(), queue.find(firstTrained),
                         [](const auto& each) { return each.first == Past::Trained; });
}

} // namespace burnish
