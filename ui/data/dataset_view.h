#pragma once

#include "ui/data/picture_model.h"
#include "ui/run_setup.h"

#include <QWidget>

class QPlainTextEdit;
class QStackedWidget;

namespace burnish {

class BucketChart;
class FilterBar;
class PictureDetails;
class PictureGrid;

// The grid of pictures, with the tools around it.
class DatasetView : public QWidget {
    Q_OBJECT

public:
    // `header` stands above the filters.
    DatasetView(RunSetup& setup, QWidget* header);

private:
    QLayout* editingTools(QWidget* replaceBar);
    std::vector<size_t> selection() const;
    void toggleLeftOut();
    void showSurvey();
    void showFindings();

    RunSetup& m_setup;
    PictureModel m_model;
    FilterBar* m_filters;
    PictureGrid* m_grid;
    QPlainTextEdit* m_problems;
    QStackedWidget* m_middle;
    PictureDetails* m_details;
    BucketChart* m_chart;
};

} // namespace burnish
