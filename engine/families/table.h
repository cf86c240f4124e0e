#pragma once

#include "recipe/family_spec.h"

// The entries of familySpecs().
namespace burnish {

FamilySpec sd1Spec();
FamilySpec sd2Spec();
FamilySpec sdxlSpec();
FamilySpec flux1Spec();
FamilySpec flux2Spec();
FamilySpec flux3Spec();
FamilySpec zImageSpec();
FamilySpec ddpmSpec();

} // namespace burnish
