#pragma once

#include "ui/run_setup.h"

#include <QWidget>

class QGridLayout;
class QLabel;
class QLineEdit;
class QPushButton;

namespace burnish {

// The user's sample prompts, each with its own negative, size, seed and references. The last line is empty, to take a
// new one.
class PromptList : public QWidget {
    Q_OBJECT

public:
    explicit PromptList(RunSetup& setup);

private:
    struct Line {
        QLineEdit* text = nullptr;
        QLineEdit* negative = nullptr;
        std::vector<QLineEdit*> numbers; // Width, height and seed.
        QPushButton* references = nullptr;
        QPushButton* remove = nullptr;
    };

    void addLine();
    void edit(size_t index, const std::function<void(SamplePrompt&)>& change);
    void toggleReferences(size_t index);
    void showReferences();
    void submit();
    void showRecipe();
    void showOtherSamples();
    void showLines(bool withTexts);

    RunSetup* m_setup;
    QGridLayout* m_grid;
    QLabel* m_others;
    std::vector<Line> m_lines;
    std::vector<SamplePrompt> m_prompts; // With those that have no text yet, which the recipe lacks.
};

} // namespace burnish
