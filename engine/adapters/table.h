#pragma once

#include "recipe/method_spec.h"

#include <array>

// Every training method, in the order that users see. Each is defined in its own file, such as loha.cpp.
namespace burnish::methods {

Method loha();
Method lokr();

inline constexpr std::array table{full, lora, dora, loha, lokr, embedding};

} // namespace burnish::methods
