#pragma once

#include "ui/data/bulk_edit.h"
#include "ui/data/image_list_model.h"
#include "ui/data/tag_counts.h"
#include "ui/delayed_call.h"

#include <QWidget>

class QCheckBox;
class QComboBox;
class QLineEdit;
class QPlainTextEdit;
class QPushButton;

namespace burnish {

// Changes the captions of the images that are selected, or of all that are shown, after a preview.
class BulkEditBar : public QWidget {
    Q_OBJECT

public:
    BulkEditBar(const DatasetDocument& dataset, const ImageListModel& model, DatasetEditor& editor, TagCounts& tags);

    void setSelection(std::vector<size_t> images);

protected:
    void showEvent(QShowEvent* event) override;

private:
    BulkEdit::Kind kind() const;
    std::map<size_t, std::string> changedTexts() const;
    void showFields();
    void showPreview();

    const DatasetDocument& m_data;
    const ImageListModel& m_model;
    DatasetEditor& m_editor;
    std::vector<size_t> m_selection;
    QComboBox* m_kind;
    QLineEdit* m_text;
    QLineEdit* m_replacement;
    QComboBox* m_scope;
    QCheckBox* m_matchCase;
    QCheckBox* m_wholeWords;
    QPushButton* m_apply;
    QPlainTextEdit* m_preview;
    DelayedCall m_debounce{150, [this] { showPreview(); }};
};

} // namespace burnish
