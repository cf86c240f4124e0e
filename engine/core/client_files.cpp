#include "core/client_files.h"

#include "core/os_resources.h"

namespace burnish {

fs::path toHostPath(const fs::path& path) {
    const fs::path root = environmentVariable(clientFilesVariable);
    return root.empty() || !path.is_absolute() || isInside(path, root) ? path : root / path.relative_path();
}

fs::path toClientPath(const fs::path& path) {
    const fs::path root = environmentVariable(clientFilesVariable);
    return root.empty() || !isInside(path, root) ? path : "/" / path.lexically_relative(root);
}

} // namespace burnish
