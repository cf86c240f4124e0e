#pragma once

#include "formats/lazy_tensor.h"

#include <optional>

namespace burnish {

// How one format names the modules of a network. Names are translated by the longest matching prefix, and are unchanged
// if none matches.
class NameTable {
public:
    using Pairs = std::initializer_list<std::pair<const char*, const char*>>;

    void add(const std::string& diffusersName, const std::string& foreignName);
    // Also maps the child modules in `inner`.
    void add(const std::string& diffusersName, const std::string& foreignName, Pairs inner);

    std::string toForeign(const std::string& name) const { return translate(m_toForeign, name); }
    std::string toDiffusers(const std::string& name) const { return translate(m_toDiffusers, name); }
    LazyTensors toForeign(const LazyTensors& tensors) const;
    LazyTensors toDiffusers(const LazyTensors& tensors) const;

private:
    using Names = std::map<std::string, std::string>;

    static std::string translate(const Names& names, const std::string& name);

    Names m_toForeign;
    Names m_toDiffusers;
};

bool hasModule(const LazyTensors& tensors, const std::string& module);
// How many of list.0, list.1, ... there are.
int64_t countModules(const LazyTensors& tensors, const std::string& list);

// Updates the names that older versions of diffusers and transformers used, and drops the wrapper of a text model.
std::string upgradeLegacyKey(std::string name);
// Also puts a language model that was saved without its head under `model.`, where one with a head has it.
LazyTensors withCurrentNames(const LazyTensors& tensors);

} // namespace burnish
