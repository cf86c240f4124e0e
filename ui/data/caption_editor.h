#pragma once

#include "ui/data/image_list_model.h"
#include "ui/data/tag_counts.h"

#include <QWidget>

class QLabel;
class QPlainTextEdit;
class QPushButton;

namespace burnish {

// One large image beside its caption, for going through the images that are shown. Leaving an image saves it.
class CaptionEditor : public QWidget {
    Q_OBJECT

public:
    CaptionEditor(const DatasetDocument& dataset, const ImageListModel& model, DatasetEditor& editor, TagCounts& tags);

    void open(size_t image);
    void finish(); // Saves, and closes.
    bool eventFilter(QObject* watched, QEvent* event) override;

signals:
    void closed(std::optional<size_t> lastImage);

private:
    class LargeImage;

    bool handleKey(const QKeyEvent& key);
    std::optional<int> shownRow() const;
    void step(int rows);
    void save();
    void showCaption();
    void showState();

    const DatasetDocument& m_data;
    const ImageListModel& m_model;
    DatasetEditor& m_editor;
    std::optional<size_t> m_image; // Null while the dataset is scanned.
    std::string m_path;            // By which it is found again afterwards.
    LargeImage* m_view;
    QLabel* m_name;
    QLabel* m_place;
    QPlainTextEdit* m_field;
    QLabel* m_state;
    QPushButton* m_previous;
    QPushButton* m_next;
};

} // namespace burnish
