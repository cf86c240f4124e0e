#pragma once

#include "ui/data/image_list_model.h"
#include "ui/data/tag_counts.h"
#include "ui/run_setup.h"

#include <QWidget>

class QPlainTextEdit;
class QStackedWidget;

namespace burnish {

class BucketChart;
class CaptionEditor;
class FilterBar;
class ImageDetails;
class ImageGrid;

// The grid of images, with the tools around it.
class DatasetView : public QWidget {
    Q_OBJECT

public:
    // `header` stands above the filters.
    DatasetView(RunSetup& setup, QWidget* header);

    std::vector<size_t> selection() const; // The current image comes first.
    // In the large editor, from the current image on.
    void editCaptions();

private:
    QLayout* editingTools(QWidget* bulkEditBar);
    void showGrid(std::optional<size_t> current);
    void toggleLeftOut();
    void showStatistics();
    void showFindings();

    RunSetup& m_setup;
    ImageListModel m_model;
    TagCounts m_tags;
    FilterBar* m_filters;
    ImageGrid* m_grid;
    QPlainTextEdit* m_problems;
    QStackedWidget* m_middle;
    ImageDetails* m_details;
    BucketChart* m_chart;
    CaptionEditor* m_captionEditor;
    QStackedWidget* m_body; // The grid and its sides, or that editor.
};

} // namespace burnish
