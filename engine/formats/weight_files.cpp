#include "formats/weight_files.h"

#include "core/error.h"
#include "core/text.h"
#include "formats/comfy_quant.h"
#include "formats/json_file.h"
#include "formats/tensor_file.h"
#include "formats/weight_file_names.h"

#include <set>

namespace burnish {
namespace {

fs::path findWeights(const fs::path& folder) {
    for (const std::string& name : weightsNames())
        if (isFile(folder / name))
            return folder / name;
    throw badInput(concat(folder, " has no diffusion_pytorch_model.safetensors or model.safetensors."),
                   "Download this component's weights into that folder.");
}

std::set<fs::path> shardsOf(const fs::path& index) {
    const auto invalid = [&] {
        return badInput(concat(index, " has no `weight_map` that names files in its own folder."),
                        "Download the file again.");
    };
    const nlohmann::json map = readJsonObject(index)["weight_map"];
    if (!map.is_object())
        throw invalid();
    std::set<fs::path> shards;
    for (const nlohmann::json& name : map) {
        if (!name.is_string() || fs::path(name.get<std::string>()).has_parent_path())
            throw invalid();
        shards.insert(index.parent_path() / name.get<std::string>());
    }
    return shards;
}

} // namespace

WeightFiles::WeightFiles(const fs::path& folder) : path(findWeights(folder)) {
    for (const fs::path& file : path.extension() == ".json" ? shardsOf(path) : std::set{path})
        tensors.merge(TensorFile(file).weights);
    tensors = applyQuantisation(std::move(tensors));
}

} // namespace burnish
