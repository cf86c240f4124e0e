#pragma once

#include "formats/lazy_tensor.h"

#include <optional>

namespace burnish {

// How one format names the modules of a network. An entry covers all that lies inside its module, unless a longer one
// does. A name that no entry covers is the same on both sides.
class NameTable {
public:
    using Pairs = std::initializer_list<std::pair<const char*, const char*>>;

    void add(const std::string& ours, const std::string& theirs);
    // Adds the modules inside these two.
    void add(const std::string& ours, const std::string& theirs, Pairs inner);

    std::string toTheirs(const std::string& name) const { return translate(m_theirs, name); }
    std::string toOurs(const std::string& name) const { return translate(m_ours, name); }
    LazyTensors toTheirs(const LazyTensors& tensors) const;
    LazyTensors toOurs(const LazyTensors& tensors) const;

private:
    using Names = std::map<std::string, std::string>;

    static std::string translate(const Names& names, const std::string& name);

    Names m_theirs; // By ours.
    Names m_ours;   // By theirs.
};

bool hasModule(const LazyTensors& tensors, const std::string& module);
// How many of list.0, list.1, ... there are.
int64_t countModules(const LazyTensors& tensors, const std::string& list);

// Updates the names that older versions of diffusers and transformers used.
std::string currentName(std::string name);
LazyTensors withCurrentNames(const LazyTensors& tensors);

} // namespace burnish
