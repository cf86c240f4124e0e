#pragma once

#include "ui/data/image_list_model.h"
#include "ui/delayed_call.h"

#include <QWidget>

class QCheckBox;
class QLineEdit;
class QPushButton;

namespace burnish {

// Finds and replaces in the captions of the images that are shown.
class ReplaceBar : public QWidget {
    Q_OBJECT

public:
    ReplaceBar(const DatasetDocument& dataset, const ImageListModel& model, DatasetEditor& editor);

protected:
    void showEvent(QShowEvent* event) override;

private:
    std::map<size_t, std::string> replacements() const;
    void showCount();

    const DatasetDocument& m_data;
    const ImageListModel& m_model;
    DatasetEditor& m_editor;
    QLineEdit* m_find;
    QLineEdit* m_replacement;
    QCheckBox* m_matchCase;
    QCheckBox* m_wholeWords;
    QPushButton* m_replace;
    DelayedCall m_debounce{150, [this] { showCount(); }};
};

} // namespace burnish
