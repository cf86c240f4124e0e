#include "interop/rename_run.h"

#include "formats/safetensors.h"
#include "runs/export_target.h"

namespace burnish {

void renameRun(const RunFolder& run, const std::string& name) {
    run.rename(name);
    for (const auto& [step, folder] : run.checkpoints()) {
        const ExportTarget target{.path = run.exportOf(step), .overwrites = true};
        if (!isFile(target.path))
            continue;
        const SafetensorsFile file(target.path);
        Metadata metadata = file.metadata();
        metadata["modelspec.title"] = metadata["ss_output_name"] = name;
        target.fill([&](const fs::path& path) { streamSafetensors(path, file.lazy(), metadata); });
    }
}

} // namespace burnish
