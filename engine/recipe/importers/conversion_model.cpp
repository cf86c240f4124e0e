#include "recipe/importers/conversion.h"

#include "core/bare_letters.h"
#include "core/hub_cache.h"
#include "recipe/recipe_writer.h"
#include "recipe/yaml_value.h"

// The part of a Conversion that finds paths, the model and its family.
namespace burnish {
namespace {

// These repositories have moved.
std::string currentHubId(const std::string& id) {
    const std::string name = id.substr(id.find('/') + 1);
    if (id == "runwayml/stable-diffusion-v1-5")
        return "stable-diffusion-v1-5/" + name;
    return id.starts_with("stabilityai/stable-diffusion-2") ? "sd2-community/" + name : id;
}

// The id in the address of a repository or of one of its files; else empty.
std::string hubIdInLink(const std::string& link) {
    constexpr std::string_view site = "https://huggingface.co/";
    std::string id = link.starts_with(site) ? link.substr(site.size(), link.find('?') - site.size()) : "";
    for (const char* view : {"/blob/main", "/resolve/main", "/tree/main"})
        id = join(split(id, view), "");
    return isHubId(id) ? id : "";
}

bool pathExists(const fs::path& path) {
    return isFile(path) || isFolder(path);
}

std::string withSlashes(std::string path) {
    std::ranges::replace(path, '\\', '/');
    return path;
}

// Empty if it is none of ours. Besides these names, each family has its id.
std::string familyNamed(const std::string& name) {
    static const FlatSettings others{
        {"sd1", "sd15 stablediffusion15"},
        {"sd2", "stablediffusion20 stablediffusion20base stablediffusion21 stablediffusion21base"},
        {"sdxl", "stablediffusionxl10base pony illustrious noobai"},
        {"flux1", "flux fluxdev1 fluxkontext flex1"},
        {"flux2", "flux2klein flux2klein4b flux2klein9b"},
        {"z-image", "zimageturbo zimagebase"}};
    const std::string bare = bareLetters(name);
    for (const FamilySpec& family : familySpecs())
        if (bareLetters(family.id) == bare ||
            (others.contains(family.id) && std::ranges::count(split(others.at(family.id), ' '), bare) > 0))
            return family.id;
    return "";
}

} // namespace

bool isFlowFamily(const std::string& id) {
    return id != autoFamily && !familySpec(id).uses("model.prediction");
}

// The tools start from their own folder, and keep their configs up to two folders below it. For another machine's path,
// each suffix is tried beside the config, and then in the two folders above.
std::optional<fs::path> Conversion::find(const std::string& spelling) const {
    for (const fs::path& beside : m_folders)
        for (const fs::path& start : {beside, beside.parent_path(), beside.parent_path().parent_path()})
            if (pathExists(resolvePath(spelling, start)))
                return resolvePath(spelling, start);
    for (const fs::path& beside : m_folders)
        for (const fs::path& start : {beside, beside.parent_path(), beside.parent_path().parent_path()})
            for (size_t slash = spelling.find('/'); slash < spelling.size() - 1; slash = spelling.find('/', slash + 1))
                if (fs::path path = resolvePath(spelling.substr(slash + 1), start);
                    pathExists(path) && (!m_spellings.contains(path) || m_spellings.at(path) == spelling))
                    return path;
    return std::nullopt;
}

fs::path Conversion::locate(const std::string& key, const std::string& fallback) {
    const std::string typed = foreign.text(key, fallback);
    const std::string spelling = withSlashes(typed);
    const std::optional<fs::path> found = find(spelling);
    if (!found) {
        if (foreign.has(key))
            foreign.addTask(
                concat("`", typed, "` (", foreign.nameOf(key), ") is not on this machine. Correct it in the recipe."));
        return isElsewhere(typed) ? fs::path(typed) : resolvePath(spelling, m_folders.front());
    }
    m_spellings.emplace(*found, spelling);
    if (!found->string().ends_with(resolvePath(spelling, "/").string()))
        foreign.markChanged(key, concat("Found at ", *found, "."));
    return *found;
}

std::string Conversion::locateModel(const std::string& key, bool mayBeHubFile) {
    const std::string name = foreign.text(key);
    if (!hubIdInLink(name).empty())
        return hubIdInLink(name);
    if (!isHubId(name) || (isWeightsFileName(name) && !mayBeHubFile) ||
        pathExists(resolvePath(name, foreign.file().parent_path())))
        return locate(key);
    if (currentHubId(name) != name)
        foreign.markChanged(key, concat("It has moved to ", currentHubId(name), "."));
    return currentHubId(name);
}

std::optional<std::string> Conversion::familyIdOf(const std::string& key) const {
    std::string model = m_request.model;
    if (model.empty() && !foreign.has(key))
        return std::nullopt;
    if (model.empty())
        model = find(withSlashes(foreign.peek(key))).value_or(currentHubId(foreign.peek(key)));
    for (const FamilySpec& each : familySpecs())
        if (std::ranges::count(each.catalogue, model, &CatalogueModel::base) > 0 || model == each.baseModel)
            return each.id;
    return m_request.familyIdOf ? m_request.familyIdOf(model) : autoFamily;
}

void Conversion::chooseFamily(const std::string& name, const std::string& modelKey) {
    const std::string ofModel = familyIdOf(modelKey).value_or(autoFamily);
    const std::string model = m_request.model.empty() ? foreign.peek(modelKey) : m_request.model;
    const std::string remedy = concat("Burnish trains ", listFamilies(), ".");
    family = familyNamed(name).empty() && isFlowFamily(ofModel) ? ofModel : familyNamed(name);
    if (family.empty())
        throw foreign.unsupported(concat("the model family ", name), remedy);
    if (ofModel != autoFamily && ofModel != family && (isFlow() || isFlowFamily(ofModel)))
        throw badInput(concat(foreign.file(), " is for ", familySpec(family).title, ", but ", model, " is ",
                              familySpec(ofModel).title, "."),
                       "Give a model of the config's family with --model.");
    for (const auto& [letters, title] : FlatSettings{{"flux2dev", "FLUX.2 dev"}, {"flux1fill", "FLUX.1 Fill"}})
        if (bareLetters(fs::path(withSlashes(model)).filename()).starts_with(letters) && ofModel == autoFamily)
            throw foreign.unsupported("the model " + title, remedy);
}

void Conversion::importModel(const std::string& key) {
    const FamilySpec& spec = familySpec(family);
    if (!m_request.model.empty()) {
        draft.addLiteral("model.base", m_request.model, "--model");
        if (foreign.has(key))
            foreign.markChanged(key, concat("Replaced by ", m_request.model, "."));
    } else if (foreign.has(key)) {
        importComponent(key, "model.base");
    } else {
        const std::string usual = spec.baseModel.empty() ? spec.catalogue.front().base : spec.baseModel;
        put("model.base", usual);
        foreign.addTask(concat("The config names no model, so the recipe has ", usual,
                               ". For another, import it again with --model."));
    }
}

void Conversion::importComponent(const std::string& key, const std::string& recipeKey) {
    if (!foreign.has(key))
        return;
    const std::string name = foreign.peek(key);
    const bool isOnHub = !hubIdInLink(name).empty() || (isHubId(name) && !isHubFileId(name));
    if (!m_request.model.empty() && isFlow() && !isOnHub && !find(withSlashes(name)))
        foreign.markChanged(key, "It is not on this machine, so the given model's own is used.");
    else
        put(recipeKey, locateModel(key), key);
    if (bareLetters(name).find("deturbo") != std::string::npos) // Turbo's other parts, but it needs no adapter.
        put("model.distilled", "false");
}

std::vector<std::string> blocksOf(const std::string& family) {
    return {family == "z-image" ? "transformer.layers.*" : "transformer.*_blocks.*"};
}

void Conversion::addFrozenAdapter(const FrozenAdapterSettings& adapter) {
    m_adapters.push_back(adapter);
    draft.addText(toYaml({.model = {.adapters = m_adapters}}, {"model.adapters"}), foreign.file());
}

} // namespace burnish
