#include "ui/data/dataset_cards.h"

#include "ui/data/dataset_card.h"
#include "ui/widgets/factories.h"

namespace burnish {

DatasetCards::DatasetCards(RunSetup& setup)
    : m_setup(setup), m_column(column({}, 8)), m_scroller(scrollArea(column({m_column, Grow()}, 0))) {
    setObjectName("datasets");
    setFixedWidth(260);
    m_column->setContentsMargins(0, 0, 3, 0); // Clear of the scroll bar.
    setLayout(column({m_scroller}));
    connect(&setup, &RunSetup::changed, this, &DatasetCards::showCards);
    connect(&setup, &RunSetup::datasetAdded, this, &DatasetCards::scrollToDataset);
}

void DatasetCards::showCards() {
    const std::vector<DataSource>& sources = m_setup.choices().recipe().data;
    if (const std::vector<DatasetGroup> groups = groupDatasets(sources); std::exchange(m_groups, groups) != groups)
        if (std::exchange(m_selected, std::nullopt)) // A filter left on would hide the new images.
            emit selectionChanged(m_selected);
    for (; m_cards.size() > m_groups.size(); m_cards.pop_back())
        discard(m_cards.back());
    for (size_t index = m_cards.size(); index < m_groups.size(); ++index) {
        m_column->addWidget(m_cards.emplace_back(new DatasetCard(m_setup, index)));
        connect(m_cards.back(), &DatasetCard::clicked, this, [this, index] { toggleSelected(index); });
    }

    std::map<size_t, int64_t> imagesBySource;
    for (const DatasetImage& image : m_setup.data().images())
        if (!image.leftOut && image.source < sources.size() &&
            image.imageSettings.isRegularisation == sources[image.source].prior)
            ++imagesBySource[image.source];
    for (size_t index = 0; const DatasetGroup& group : m_groups) {
        int64_t images = 0;
        for (size_t source = group.first; group.contains(source); ++source)
            images += imagesBySource[source];
        m_cards[index++]->showGroup(group, images, m_selected == group);
    }
}

void DatasetCards::toggleSelected(size_t card) {
    m_selected = m_selected == m_groups.at(card) ? std::nullopt : std::optional(m_groups.at(card));
    showCards();
    emit selectionChanged(m_selected);
}

void DatasetCards::scrollToDataset(const fs::path& path) {
    for (size_t index = 0; index < m_groups.size(); ++index)
        if (m_setup.choices().recipe().data.at(m_groups[index].first).path == path)
            m_scroller->ensureWidgetVisible(m_cards[index], 0, 0);
}

} // namespace burnish
