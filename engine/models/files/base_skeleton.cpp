#include "models/files/base_skeleton.h"

#include "core/text.h"
#include "formats/json_file.h"

namespace burnish {
namespace {

constexpr const char* skeletonName = "skeleton.json";

Pipeline::Part partWithoutWeights(const nlohmann::json& part, const fs::path& file, const std::string& base) {
    const auto refuse = [base]() -> at::Tensor {
        throw badInput(concat("This needs the weights of ", base, "."), "Give the base model with --model.");
    };
    LazyTensors tensors;
    for (const auto& [name, shape] : part.at("shapes").items())
        tensors[name] = {.shape = shape.get<Shape>(), .file = file, .read = refuse};
    return {{file, part.at("config")}, [weights = WeightFiles(file, std::move(tensors))] { return weights; }};
}

} // namespace

void writeSkeleton(const fs::path& folder, const Pipeline& pipeline) {
    nlohmann::json json{{"family", pipeline.family->id},
                        {"index", pipeline.index.values()},
                        {"scheduler", pipeline.scheduler.values()},
                        {"tokenizers", nlohmann::json::object()}};
    createFolder(folder);
    for (const auto& [name, part] : pipeline.parts) {
        json["parts"][name] = {{"config", part.config.values()}, {"shapes", nlohmann::json::object()}};
        if (pipeline.spec(name).role == Role::Denoiser) // Some families tell their variants by its modules.
            for (const auto& [path, tensor] : pipeline.tensorsOf(name))
                json["parts"][name]["shapes"][path] = tensor.shape;
    }
    for (const auto& [name, tokenizer] : pipeline.tokenizers) {
        json["tokenizers"][name] = {{"pads_with_zero", tokenizer.padsWithZero}};
        if (!tokenizer.folder.empty())
            copyTokenizer(tokenizer.folder, folder / name);
    }
    writeJson(folder / skeletonName, json);
}

bool isSkeleton(const fs::path& folder) {
    return isFile(folder / skeletonName);
}

Pipeline readSkeleton(const fs::path& folder, const ModelSettings& settings) {
    const fs::path file = folder / skeletonName;
    const nlohmann::json json = readJsonObject(file);
    try {
        Pipeline pipeline{.source = settings.base,
                          .family = &familySpec(json.at("family")),
                          .index = {file, json.at("index")},
                          .scheduler = {file, json.at("scheduler")},
                          .settings = settings};
        for (const ComponentSpec& component : pipeline.family->components) {
            const std::string& name = component.name;
            pipeline.parts.emplace(name, partWithoutWeights(json.at("parts").at(name), file, settings.base));
            if (json.at("tokenizers").contains(name))
                pipeline.tokenizers[name] = {isFolder(folder / name) ? folder / name : fs::path(),
                                             json.at("tokenizers").at(name).at("pads_with_zero")};
        }
        return pipeline;
    } catch (const nlohmann::json::exception&) {
        throw badInput(concat(file, " is damaged."), "Give the base model with --model.");
    }
}

} // namespace burnish
