#pragma once

#include <functional>
#include <set>
#include <string>

namespace burnish {

// A repository's files, whether on the hub or in the cache.
struct RepositoryView {
    std::string name;
    std::set<std::string> files;
    std::function<std::string(const std::string& file)> read;
};

// The files that Burnish reads: the configs, and one set of weights for each network. Throws if the
// repository lacks one, or holds another kind of model.
std::set<std::string> neededFiles(const RepositoryView& repository);

} // namespace burnish
