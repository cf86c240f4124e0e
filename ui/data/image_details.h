#pragma once

#include "ui/data/image_list_model.h"

#include <QWidget>

class QLabel;
class QPlainTextEdit;
class QPushButton;

namespace burnish {

// One image, uncropped, with the cropped-away area shaded, and its captions and training settings.
class ImageDetails : public QWidget {
    Q_OBJECT

public:
    ImageDetails(const DatasetDocument& dataset, const ImageListModel& model);

    // The first is shown; Leave out applies to all.
    void showImages(const std::vector<size_t>& images);

signals:
    void editRequested();
    void leaveOutRequested();

private:
    class CropView;

    QString describe(const DatasetImage& image) const;

    const DatasetDocument& m_data;
    const ImageListModel& m_model;
    CropView* m_view;
    CropView* m_referenceView;
    QLabel* m_name;
    QLabel* m_info;
    QPlainTextEdit* m_captions;
    QPushButton* m_edit;
    QPushButton* m_leaveOut;
    QWidget* m_content;
    QWidget* m_hint;
};

} // namespace burnish
