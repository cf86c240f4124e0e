#include "recipe/method_spec.h"

#include "adapters/table.h"
#include "core/error.h"
#include "core/text.h"

#include <algorithm>

namespace burnish {
namespace methods {

Method full() {
    static const MethodSpec spec{.key = "full", .title = "full", .recipeKeys = {"match"}, .otherNames = {"full"}};
    return &spec;
}

Method embedding() {
    static const MethodSpec spec{
        .key = "embedding", .title = "embedding", .recipeKeys = {"token", "starts_as", "vectors"}};
    return &spec;
}

} // namespace methods

const std::vector<Method>& methodSpecs() {
    static const auto rows = std::apply([](auto... row) { return std::vector{row()...}; }, methods::table);
    return rows;
}

Method methodSpec(const std::string& key) {
    const auto found = std::ranges::find(methodSpecs(), key, &MethodSpec::key);
    if (found == methodSpecs().end())
        throw badInput(concat("This version of Burnish has no training method `", key, "`."), "Update Burnish.");
    return *found;
}

const AdapterPart* MethodSpec::findPart(const std::string& suffix) const {
    const auto found = std::ranges::find(parts, suffix, &AdapterPart::suffix);
    return found != parts.end() ? &*found : nullptr;
}

} // namespace burnish
