#pragma once

#include "core/error.h"

namespace burnish {

// The exception being handled, whoever threw it, as an Error with a remedy. Call it only inside a catch block.
Error currentError();

} // namespace burnish
