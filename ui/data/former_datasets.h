#pragma once

#include "recipe/recipe.h"

namespace burnish {

// The settings of datasets that have left the set-up, or whose drive was unplugged. One that is chosen again gets back
// its trigger, its repeats and what was left out.
class FormerDatasets {
public:
    FormerDatasets() = default;
    // What cannot be read is forgotten.
    explicit FormerDatasets(const std::string& yaml);

    void remember(const std::vector<DataSource>& before, const std::vector<DataSource>& now);
    DataSource at(const fs::path& path) const;
    std::string yaml() const;

private:
    std::vector<DataSource> m_sources; // The latest last.
};

} // namespace burnish
