#pragma once

#include "ui/data/image_list_model.h"
#include "ui/run_setup.h"

#include <QWidget>

class QPlainTextEdit;
class QStackedWidget;

namespace burnish {

class BucketChart;
class FilterBar;
class ImageDetails;
class ImageGrid;

// The grid of images, with the tools around it.
class DatasetView : public QWidget {
    Q_OBJECT

public:
    // `header` stands above the filters.
    DatasetView(RunSetup& setup, QWidget* header);

private:
    QLayout* editingTools(QWidget* replaceBar);
    std::vector<size_t> selection() const;
    void toggleLeftOut();
    void showStatistics();
    void showFindings();

    RunSetup& m_setup;
    ImageListModel m_model;
    FilterBar* m_filters;
    ImageGrid* m_grid;
    QPlainTextEdit* m_problems;
    QStackedWidget* m_middle;
    ImageDetails* m_details;
    BucketChart* m_chart;
};

} // namespace burnish
