#include "core/client_files.h"

#include "core/os_resources.h"

namespace burnish {

fs::path toHostPath(const fs::path& path) {
    const fs::path root = environmentVariable(clientFilesVariable);
    return root.empty() || !path.is_absolute() || isInside(path, root) ? path : root / path.relative_path();
}

fs::path toClientPath(const fs::path& path) {
    const fs::path root = environmentVariable(clientFilesVariable);
    if (root.empty())
        return path;
    return isInside(path, root) ? "/" / path.lexically_relative(root) : fs::path();
}

} // namespace burnish
