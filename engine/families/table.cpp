#include "families/table.h"

namespace burnish {

const std::vector<FamilySpec>& familySpecs() {
    static const std::vector<FamilySpec> table = [] {
        std::vector<FamilySpec> specs;
        specs.reserve(familyTable.size());
        for (const auto specOf : familyTable)
            specs.push_back(specOf());
        return specs;
    }();
    return table;
}

} // namespace burnish
