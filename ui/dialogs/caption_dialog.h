#pragma once

#include "ui/workspace.h"

#include <QDialog>

class QCheckBox;
class QComboBox;
class QDoubleSpinBox;
class QFormLayout;
class QLabel;
class QLineEdit;
class QPlainTextEdit;
class QPushButton;

namespace burnish {

class CaptionerPicker;

// Sets up a captioning job, tries it on one image, and hands it to the CaptionWriter.
class CaptionDialog : public QDialog {
    Q_OBJECT

public:
    // `selection` holds image indices, the current one first. `offeredModel` takes the place of the last choice.
    CaptionDialog(QWidget* parent, Workspace& workspace, std::vector<size_t> selection,
                  const std::string& offeredModel);
    ~CaptionDialog() override;
    CaptionDialog(const CaptionDialog&) = delete;
    CaptionDialog& operator=(const CaptionDialog&) = delete;

private:
    void layOutFields();
    std::vector<CaptionTarget> withTypedTrigger(std::vector<CaptionTarget> targets) const;
    CaptionRequest request() const;
    QString defaultInstruction() const;
    void findTargets();
    void refresh();
    void showSample();
    void tryOnSample();
    void showTrial(const QString& text, const char* styleClass);
    void write();

    Workspace& m_workspace;
    std::vector<size_t> m_selection;
    CaptionTargets m_found;
    size_t m_sample = 0; // Of the targets.
    std::shared_ptr<CaptionSession> m_session = std::make_shared<CaptionSession>();
    CaptionerPicker* m_picker;
    QComboBox* m_goal;
    QComboBox* m_length;
    QLineEdit* m_trigger;
    QPlainTextEdit* m_instruction;
    QDoubleSpinBox* m_threshold;
    QCheckBox* m_onlySelected;
    QCheckBox* m_overwrite;
    QLabel* m_passedOver;
    QLabel* m_thumbnail;
    QPlainTextEdit* m_trial;
    QPushButton* m_try;
    QFormLayout* m_form;
    BackgroundJob m_loadingThumbnail;
    BackgroundJob m_trying;
};

} // namespace burnish
