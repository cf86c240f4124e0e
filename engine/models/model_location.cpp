#include "models/model_location.h"

#include "core/bare_letters.h"
#include "core/client_files.h"
#include "core/hub_cache.h"
#include "core/installation.h"
#include "core/text.h"
#include "formats/tensor_file.h"
#include "models/files/diffusers_folder.h"

#include <regex>

namespace burnish {

fs::path requireModel(const std::string& name) {
    if (name == starterModel)
        return resourcesFolder() / starterModel;
    if (isGone(name))
        throw badInput(concat("There is no model at ", name, "."), modelRemedy);
    if (!isHubId(name))
        return toHostPath(name);
    if (const std::optional<fs::path> cached = cachedModel(name))
        return *cached;
    throw badInput(concat("The model ", name, " has not been downloaded."),
                   "Download it under More models in the studio, or give it with --model.");
}

fs::path requirePart(const std::string& part, const std::string& source) {
    const std::string key = "model." + part;
    if (isGone(source))
        throw badInput(describeGonePart(part, source), "Correct it, or leave that key out.", {{key, ""}});
    if (isHubId(source) && !cachedModel(source))
        throw badInput(concat("`", key, "` is ", source, ", which has not been downloaded."),
                       "Download it with Choose in the studio, or let `burnish train` fetch it.", {{key, source}});
    return requireModel(source);
}

bool isGone(const std::string& name) {
    return name != starterModel && !isHubId(name) && !isFolder(toHostPath(name)) && !isFile(toHostPath(name));
}

std::string describeGonePart(const std::string& part, const std::string& source) {
    return concat("`model.", part, "` is ", source, ", but nothing is there.");
}

bool isModel(const fs::path& path) {
    if (!isFile(path))
        return hasIndex(path) || familyWithLayoutOf(path) != nullptr;
    const TensorFile file(path);
    return std::ranges::any_of(familySpecs(), [&](const FamilySpec& family) {
        const auto test = family.isWholeModel != nullptr ? family.isWholeModel : family.detect;
        return test != nullptr && test(file);
    });
}

std::string unquantisedName(const fs::path& file) {
    static const std::regex quantisation("((ud)?i?q[2-8](0|1|k|ks|km|kl|kxl|nl|xs)|b?f16|f32|int8(convrot|scaled)?)$");
    return std::regex_replace(bareLetters(file.stem()), quantisation, "");
}

fs::path findQuantisedFile(const std::vector<fs::path>& folders, const std::vector<std::string>& stems) {
    std::set<std::pair<uint64_t, fs::path>> found;
    for (const fs::path& folder : folders)
        for (const fs::path& file : entriesOf(folder)) {
            if (!isWeightsFileName(file.native()) || !isFile(file))
                continue;
            const std::string name = unquantisedName(file);
            const auto matches = [&](const std::string& stem) {
                return name == bareLetters(stem) || file.stem() == stem;
            };
            if (std::ranges::any_of(stems, matches))
                found.emplace(stampOf(file).bytes, file);
        }
    return found.empty() ? fs::path() : found.rbegin()->second;
}

const FamilySpec* familyWithLayoutOf(const fs::path& folder) {
    for (const FamilySpec& family : familySpecs())
        if (family.isOtherLayout != nullptr && family.isOtherLayout(folder))
            return &family;
    return nullptr;
}

} // namespace burnish
