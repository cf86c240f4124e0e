#include "models/files/name_table.h"

#include "core/text.h"

namespace burnish {

void NameTable::add(const std::string& diffusersName, const std::string& foreignName) {
    m_toForeign[diffusersName] = foreignName;
    m_toDiffusers[foreignName] = diffusersName;
}

void NameTable::add(const std::string& diffusersName, const std::string& foreignName, Pairs inner) {
    add(diffusersName, foreignName);
    for (const auto& [diffusersChild, foreignChild] : inner)
        add(concat(diffusersName, ".", diffusersChild), concat(foreignName, ".", foreignChild));
}

std::string NameTable::translate(const Names& names, const std::string& name) {
    for (size_t end = name.size(); end != std::string::npos && end > 0; end = name.rfind('.', end - 1))
        if (const auto found = names.find(name.substr(0, end)); found != names.end())
            return found->second + name.substr(end);
    return name;
}

LazyTensors NameTable::toForeign(const LazyTensors& tensors) const {
    LazyTensors renamed;
    for (const auto& [name, tensor] : tensors)
        renamed[toForeign(name)] = tensor;
    return renamed;
}

LazyTensors NameTable::toDiffusers(const LazyTensors& tensors) const {
    LazyTensors renamed;
    for (const auto& [name, tensor] : tensors)
        renamed[toDiffusers(name)] = tensor;
    return renamed;
}

bool hasModule(const LazyTensors& tensors, const std::string& module) {
    const auto first = tensors.lower_bound(module + ".");
    return first != tensors.end() && first->first.starts_with(module + ".");
}

int64_t countModules(const LazyTensors& tensors, const std::string& list) {
    int64_t count = 0;
    while (hasModule(tensors, concat(list, ".", count)))
        ++count;
    return count;
}

std::string upgradeLegacyKey(std::string name) {
    static const std::map<std::string, std::string> renames{{"text_model.", ""},   {".language_model.", "."},
                                                            {".query.", ".to_q."}, {".key.", ".to_k."},
                                                            {".value.", ".to_v."}, {".proj_attn.", ".to_out.0."}};
    for (const auto& [oldPart, newPart] : renames)
        if (const size_t offset = name.find(oldPart); offset != std::string::npos)
            name.replace(offset, oldPart.size(), newPart);
    return name;
}

LazyTensors withCurrentNames(const LazyTensors& tensors) {
    const bool isHeadless = hasModule(tensors, "embed_tokens") || hasModule(tensors, "language_model");
    LazyTensors renamed;
    for (const auto& [name, tensor] : tensors)
        if (!name.ends_with("position_ids"))
            renamed[upgradeLegacyKey(
                isHeadless && !name.starts_with("model.") && !name.starts_with("lm_head.") ? "model." + name : name)] =
                tensor;
    return renamed;
}

} // namespace burnish
