#pragma once

#include "recipe/method_spec.h"

#include <array>

// Every training method, in the order that users see. Each adapter's row is defined in the file of its name.
namespace burnish::methods {

Method loha();
Method lokr();

inline constexpr std::array table{full, lora, dora, loha, lokr, embedding};

} // namespace burnish::methods
