#include "hub/comfy_folder.h"

#include "core/error.h"
#include "core/text.h"

namespace burnish {

fs::path findComfyFolder(const fs::path& given) {
    const fs::path folder = resolvePath(given);
    for (const fs::path& root : {folder, folder / "ComfyUI", folder.parent_path(), folder.parent_path().parent_path()})
        if (isFolder(folder) && (isFolder(root / "models/loras") || isFolder(root / "models/checkpoints")) &&
            (isInside(root, folder) || isInside(folder, root / "models")))
            return root;
    throw badInput(concat(folder, " is not ComfyUI's folder: it has no `models/loras` or `models/checkpoints`."),
                   "Choose the folder that holds ComfyUI's `models`.");
}

} // namespace burnish
