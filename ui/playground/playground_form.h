#pragma once

#include "ui/playground/checkpoint_picker.h"

#include <QFrame>

class QLabel;
class QLineEdit;
class QPlainTextEdit;
class QPushButton;

namespace burnish {

class ReferenceList;
class SamplingFields;

// The playground's form: checkpoints, prompts, references, seeds, strengths and the sampling settings.
class PlaygroundForm : public QFrame {
    Q_OBJECT

public:
    explicit PlaygroundForm(RunLibrary& library);

    bool hasRuns() const { return !m_picker->isEmpty(); }
    // Ticks only these, and generates once the runs have been listed anew.
    void compare(const std::vector<fs::path>& runsOrCheckpoints);
    void addReferences(const std::vector<fs::path>& files);

signals:
    void submitted(const XyGrid& grid);
    void failed(const Error& error);

private:
    XyGrid grid() const;
    QString faultOf(const XyGrid& asked) const; // Empty if there is none.
    void suggestPrompts();
    void generateContactSheet();
    void refresh();

    RunLibrary* m_library;
    CheckpointPicker* m_picker;
    QPlainTextEdit* m_prompts;
    ReferenceList* m_references;
    QLineEdit* m_seeds;
    QLineEdit* m_strengths;
    SamplingFields* m_sampling;
    QLabel* m_help;
    QPushButton* m_generate;
    QPushButton* m_contactSheet;
    BackgroundJob m_suggesting;
    fs::path m_suggestedFor;
    std::map<QString, SuggestedPrompt> m_suggestions;
    bool m_isComparisonDue = false;
};

} // namespace burnish
