#pragma once

#include "recipe/family_spec.h"

#include <array>

// Every model family, the newest last but for DDPM. Each is defined in its own file or folder.
namespace burnish {

FamilySpec sd1Spec();
FamilySpec sd2Spec();
FamilySpec sdxlSpec();
FamilySpec flux1Spec();
FamilySpec flux2Spec();
FamilySpec flux3Spec();
FamilySpec zImageSpec();
FamilySpec animaSpec();
FamilySpec krea2Spec();
FamilySpec qwenImage21Spec();
FamilySpec ddpmSpec();

inline constexpr std::array familyTable{sd1Spec,    sd2Spec,   sdxlSpec,  flux1Spec,       flux2Spec, flux3Spec,
                                        zImageSpec, animaSpec, krea2Spec, qwenImage21Spec, ddpmSpec};

} // namespace burnish
