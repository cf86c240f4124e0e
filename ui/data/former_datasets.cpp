#include "ui/data/former_datasets.h"

#include "core/error.h"
#include "recipe/draft.h"
#include "recipe/writing.h"

namespace burnish {

FormerDatasets::FormerDatasets(const std::string& yaml) {
    RecipeDraft draft;
    draft.addText(yaml, "");
    try {
        m_sources = draft.layOver({}).data;
    } catch (const Error&) {
        return;
    }
}

void FormerDatasets::remember(const std::vector<DataSource>& before, const std::vector<DataSource>& now) {
    constexpr ptrdiff_t keptAtMost = 50;
    std::set<fs::path> staying;
    std::ranges::transform(now, std::inserter(staying, staying.end()), &DataSource::path);
    for (const DataSource& source : before) {
        if (staying.contains(source.path))
            continue;
        std::erase_if(m_sources, [&](const DataSource& each) { return each.path == source.path; });
        if (source != DataSource{source.path})
            m_sources.push_back(source);
    }
    m_sources.erase(m_sources.begin(), m_sources.end() - std::min(keptAtMost, std::ssize(m_sources)));
}

DataSource FormerDatasets::at(const fs::path& path) const {
    const auto found = std::ranges::find(m_sources, path, &DataSource::path);
    return found != m_sources.end() ? *found : DataSource{path};
}

std::string FormerDatasets::yaml() const {
    return m_sources.empty() ? "" : toYaml({.data = m_sources}, {"data"});
}

} // namespace burnish
