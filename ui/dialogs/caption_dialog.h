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
class CaptionTrial;

// Sets up a captioning job, tries it on one image, and hands it to the CaptionWriter.
class CaptionDialog : public QDialog {
    Q_OBJECT

public:
    struct Scope {
        std::vector<size_t> images; // The selected ones, the current first; or those of the job that is resumed.
        bool resumes = false;       // With the last job's settings, except for any model that is offered instead.
        std::string offeredModel;
    };

    CaptionDialog(QWidget* parent, Workspace& workspace, const Scope& scope);

private:
    void showInitialSettings(bool resumes);
    void layOutFields();
    QString setupKey() const;
    std::string typedTrigger() const;
    CaptionRequest request() const;
    void findTargets();
    void showInstruction();
    void refresh();
    void showWriteButton(int64_t doneEarlier);
    void write();

    Workspace& m_workspace;
    std::vector<size_t> m_selection;
    CaptionTargets m_found;
    bool m_datasetsHaveTriggers = false; // Any of them.
    CaptionerPicker* m_picker;
    QComboBox* m_goal;
    QComboBox* m_length;
    QLineEdit* m_trigger;
    QPlainTextEdit* m_instruction;
    QLabel* m_instructionNote;
    QPushButton* m_reset;
    QWidget* m_instructionField;
    QDoubleSpinBox* m_threshold;
    CaptionTrial* m_trial;
    QCheckBox* m_onlySelected;
    QCheckBox* m_overwrite;
    QLabel* m_passedOver;
    QFormLayout* m_form;
    BackgroundJob m_readingJournal;
};

} // namespace burnish
