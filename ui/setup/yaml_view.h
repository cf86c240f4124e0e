#pragma once

#include "ui/run_setup.h"

#include <QPlainTextEdit>

namespace burnish {

// The chosen keys as YAML. An edit here reaches the form, and one there rewrites this.
class YamlView : public QPlainTextEdit {
    Q_OBJECT

public:
    explicit YamlView(RunSetup& setup);

protected:
    void showEvent(QShowEvent*) override { showRecipe(); }
    void focusOutEvent(QFocusEvent* event) override;

private:
    void handOver();
    void showRecipe();

    RunSetup* m_setup;
    QTimer m_pause;                     // In the typing.
    std::optional<std::string> m_meant; // What the text stands for. While it does, it stays as it was typed.
    bool m_isHandingOver = false;
};

} // namespace burnish
