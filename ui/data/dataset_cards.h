#pragma once

#include "ui/data/dataset_groups.h"
#include "ui/run_setup.h"

#include <QWidget>

class QBoxLayout;
class QScrollArea;

namespace burnish {

class DatasetCard;

// A column with a card for each dataset, of which one may be selected.
class DatasetCards : public QWidget {
    Q_OBJECT

public:
    explicit DatasetCards(RunSetup& setup);

signals:
    void selectionChanged(const std::optional<DatasetGroup>& group);

private:
    void showCards();
    void toggleSelected(size_t card);
    void scrollToDataset(const fs::path& path);

    RunSetup& m_setup;
    QBoxLayout* m_column;
    QScrollArea* m_scroller;
    std::vector<DatasetCard*> m_cards; // They are reused, so that a field keeps its focus while the images are reread.
    std::vector<DatasetGroup> m_groups;
    std::optional<DatasetGroup> m_selected;
};

} // namespace burnish
