#include "formats/tensor_file.h"

namespace burnish {

TensorFile::TensorFile(const fs::path& file) : path(file) {
    const SafetensorsFile stored(file);
    weights = stored.lazy();
    metadata = stored.metadata();
}

} // namespace burnish
