#pragma once

#include "ui/delayed_call.h"
#include "ui/run_setup.h"

#include <QPlainTextEdit>

namespace burnish {

// The chosen keys as editable YAML, kept in sync with the form.
class YamlView : public QPlainTextEdit {
    Q_OBJECT

public:
    explicit YamlView(RunSetup& setup);

protected:
    void showEvent(QShowEvent*) override { showRecipe(); }
    void focusOutEvent(QFocusEvent* event) override;

private:
    void submit();
    void showRecipe();

    RunSetup* m_setup;
    DelayedCall m_debounce{500, [this] { submit(); }};
    std::optional<std::string>
        m_canonicalYaml; // The canonical YAML of the text. While that is unchanged, the text stays as typed.
    bool m_isSubmitting = false;
};

} // namespace burnish
