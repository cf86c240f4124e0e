#include "formats/weight_files.h"

#include "core/error.h"
#include "core/text.h"
#include "formats/json_file.h"

#include <set>

namespace burnish {
namespace {

fs::path findWeights(const fs::path& folder) {
    for (const char* variant : {"", ".fp32", ".fp16", ".bf16"})
        for (const char* stem : {"diffusion_pytorch_model", "model"})
            for (const std::string& name :
                 {concat(stem, variant, ".safetensors"), concat(stem, ".safetensors.index", variant, ".json"),
                  concat(stem, variant, ".safetensors.index.json")})
                if (isFile(folder / name))
                    return folder / name;

    for (const char* name : {"diffusion_pytorch_model.bin", "pytorch_model.bin"})
        if (isFile(folder / name))
            throw badInput(concat(folder / name, " is a PyTorch pickle, and Burnish reads only safetensors."),
                           "Download the .safetensors file of this component into the same folder.");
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

WeightFiles::WeightFiles(const fs::path& folder) : m_path(findWeights(folder)) {
    for (const fs::path& file : m_path.extension() == ".json" ? shardsOf(m_path) : std::set{m_path})
        m_files.push_back(std::make_unique<SafetensorsFile>(file));
}

const SafetensorsFile* WeightFiles::holderOf(const std::string& name) const {
    for (const auto& file : m_files)
        if (file->entries().contains(name))
            return file.get();
    return nullptr;
}

std::vector<std::string> WeightFiles::names() const {
    std::vector<std::string> names;
    for (const auto& file : m_files)
        for (const auto& [name, entry] : file->entries())
            names.push_back(name);
    return names;
}

} // namespace burnish
