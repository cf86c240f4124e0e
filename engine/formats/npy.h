#pragma once

#include "formats/lazy_tensor.h"

namespace burnish {

// One array as numpy.save writes it. The file does not stay open, since a model may have thousands.
LazyTensor readNpy(const fs::path& path);
// Gives the bytes that numpy.save would, and does not sync. NumPy lacks bf16, which becomes fp32.
void writeNpy(const fs::path& path, const at::Tensor& tensor);

} // namespace burnish
