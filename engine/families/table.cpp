#include "families/table.h"

namespace burnish {

const std::vector<FamilySpec>& familySpecs() {
    static const std::vector table{
        sd1Spec(), sd2Spec(), sdxlSpec(), flux1Spec(), flux2Spec(), flux3Spec(), zImageSpec(), ddpmSpec(),
    };
    return table;
}

} // namespace burnish
