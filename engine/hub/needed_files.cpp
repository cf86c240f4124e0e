#include "hub/needed_files.h"

#include "core/error.h"
#include "core/hub_cache.h"
#include "core/text.h"
#include "formats/json_file.h"
#include "formats/pipeline_index.h"
#include "formats/weight_file_names.h"
#include "recipe/family_spec.h"

#include <algorithm>

namespace burnish {
namespace {

using nlohmann::json;

// diffusers, transformers and timm each have their own key.
std::string classIn(const json& config) {
    for (const char* key : {"/_class_name", "/architectures/0", "/architecture"})
        if (const json::json_pointer pointer(key); config.contains(pointer) && config.at(pointer).is_string())
            return config.at(pointer);
    return "model of no stated class";
}

// Excludes a flat pipeline's network, which alone in a cache means an incomplete download.
bool isComponentClass(const std::string& className) {
    for (const FamilySpec& family : familySpecs())
        for (const ComponentSpec& component : family.components)
            if (!family.mayBeFlat() && std::ranges::count(component.classes, className) > 0)
                return true;
    return false;
}

// Each `folder` is empty, or ends in a slash.
class Selection {
public:
    explicit Selection(const RepositoryView& repository) : m_repository(&repository) {}

    const std::set<std::string>& files() const { return m_files; }

    void addPipeline(const char* indexFile) {
        const json index = read(indexFile);
        const std::string className = classIn(index);
        const FamilySpec* family = familyOfPipeline(className);
        if (family == nullptr)
            throw unsupported(className);
        const auto folderOf = [&](const std::string& name, const char* config) {
            return family->mayBeFlat() && !has(concat(name, "/", config)) ? "" : subfolderOf(index, name) + "/";
        };
        for (const ComponentSpec& component : family->components) {
            if (component.tokenizer &&
                (component.tokenizer->resourceFolder.empty() || index.contains(component.tokenizer->folder)))
                addTokenizer(subfolderOf(index, component.tokenizer->folder) + "/");
            addNetwork(folderOf(component.name, "config.json"));
        }
        if (const std::string scheduler = folderOf("scheduler", "scheduler_config.json") + "scheduler_config.json";
            family->scheduler.empty() || index.contains("scheduler"))
            add(scheduler);
    }

    void addLoneComponent() {
        const std::string className = classIn(read("config.json"));
        if (className == "Dinov2Model" || className == "Idefics3ForConditionalGeneration")
            add("preprocessor_config.json");
        else if (className.starts_with("vit_")) // A WD tagger.
            add("selected_tags.csv");
        else if (!isComponentClass(className))
            throw unsupported(className);
        addNetwork("");
        if (has("tokenizer.json") || has("spiece.model"))
            addTokenizer("");
    }

    Error missingFile(const std::string& what) const {
        const auto single = std::ranges::find_if(m_repository->files, [](const std::string& file) {
            return isWeightsFileName(file) && file.find('/') == std::string::npos && !file.starts_with("diffusion_");
        });
        return badInput(concat(m_repository->name, " has no ", what, "."),
                        single == m_repository->files.end()
                            ? "Choose a model that is published whole, in the layout of diffusers."
                            : concat("Name one of its files, as in ", m_repository->name, "/", *single, "."));
    }

private:
    bool has(const std::string& name) const { return m_repository->files.contains(name); }

    void add(const std::string& name) {
        if (!has(name))
            throw missingFile(name);
        m_files.insert(name);
    }

    json read(const std::string& name) {
        add(name);
        return parseJsonObject(m_repository->read(name), concat(m_repository->name, "/", name));
    }

    void addTokenizer(const std::string& folder) {
        if (!has(folder + "tokenizer.json") && !has(folder + "spiece.model")) {
            add(folder + "vocab.json");
            add(folder + "merges.txt");
        }
        for (const char* name : tokenizerFileNames)
            if (has(folder + name))
                add(folder + name);
    }

    void addNetwork(const std::string& folder) {
        add(folder + "config.json");
        const std::vector<std::string> names = weightsNames();
        const auto found = std::ranges::find_if(names, [&](const std::string& name) { return has(folder + name); });
        if (found == names.end())
            throw missingFile(concat(".safetensors or .bin weights beside ", folder, "config.json"));
        add(folder + *found);
        if (!found->ends_with(".json"))
            return;
        const json shards = read(folder + *found)["weight_map"];
        if (shards.empty() || !std::ranges::all_of(shards, &json::is_string))
            throw missingFile(concat("sound `weight_map` in ", folder, *found));
        for (const json& shard : shards)
            add(folder + shard.get<std::string>());
    }

    Error unsupported(const std::string& className) const {
        return badInput(concat(m_repository->name, " holds a ", className, ", which Burnish cannot open."),
                        concat("Choose a model of ", listFamilies(), "."));
    }

    const RepositoryView* m_repository;
    std::set<std::string> m_files;
};

} // namespace

std::set<std::string> neededFiles(const RepositoryView& repository) {
    Selection selection(repository);
    if (repository.files.contains(indexName))
        selection.addPipeline(indexName);
    else if (repository.files.contains(modularIndexName))
        selection.addPipeline(modularIndexName);
    else if (repository.files.contains("config.json"))
        selection.addLoneComponent();
    else
        throw selection.missingFile(indexName);
    return selection.files();
}

} // namespace burnish
