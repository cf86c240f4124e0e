#pragma once

#include "ui/data/picture_model.h"

#include <QWidget>

class QLabel;
class QPlainTextEdit;
class QPushButton;

namespace burnish {

// The whole of one picture, with what its crop cuts away, and everything that it is trained with.
class PictureDetails : public QWidget {
    Q_OBJECT

public:
    PictureDetails(const OpenDataset& dataset, const PictureModel& model);

    // The first is shown; leaving out goes for them all.
    void showPictures(const std::vector<size_t>& pictures);

signals:
    void editRequested();
    void leaveOutRequested();

private:
    class CropView;

    QString describe(const DatasetPicture& picture) const;

    const OpenDataset& m_data;
    const PictureModel& m_model;
    std::string m_shownPath;
    CropView* m_view;
    QLabel* m_name;
    QLabel* m_facts;
    QPlainTextEdit* m_captions;
    QPushButton* m_edit;
    QPushButton* m_leaveOut;
    QWidget* m_content;
    QWidget* m_hint;
    BackgroundJob m_loading;
};

} // namespace burnish
