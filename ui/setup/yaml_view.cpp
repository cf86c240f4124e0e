#include "ui/setup/yaml_view.h"

#include "ui/qt_conversions.h"
#include "ui/widgets/factories.h"

#include <QFontDatabase>

namespace burnish {

YamlView::YamlView(RunSetup& setup) : m_setup(&setup) {
    setObjectName("yaml");
    setAccessibleName(tr("The recipe as YAML"));
    setStyleClass(this, "field");
    setFont(QFontDatabase::systemFont(QFontDatabase::FixedFont));
    setTabChangesFocus(true);
    setPlaceholderText(tr("Nothing is chosen yet. Type keys here, such as  steps: 800"));

    connect(this, &QPlainTextEdit::textChanged, this, [this] {
        m_debounce.start();
        m_setup->markYamlPending();
    });
    connect(&setup, &RunSetup::yamlFlushRequested, this, &YamlView::submit);
    connect(&setup, &RunSetup::changed, this, &YamlView::showRecipe);
}

void YamlView::focusOutEvent(QFocusEvent* event) {
    if (m_debounce.isActive())
        submit();
    QPlainTextEdit::focusOutEvent(event);
}

void YamlView::submit() {
    m_debounce.stop();
    const QScopedValueRollback submitting(m_isSubmitting, true);
    m_setup->setYaml(toPlainText().toStdString());
}

void YamlView::showRecipe() {
    setReadOnly(m_setup->isLocked());
    if (m_debounce.isActive() || (!isVisible() && !m_isSubmitting))
        return;
    const auto invalid = m_setup->invalidInputs().find(RecipeEditor::yamlKey);
    const std::string yaml =
        invalid != m_setup->invalidInputs().end() ? invalid->second.text : m_setup->choices().yaml();
    if (std::exchange(m_canonicalYaml, yaml) != yaml && !m_isSubmitting) {
        const QSignalBlocker blocker(this);
        QTextCursor all(document()); // So that Undo brings back what was typed.
        all.select(QTextCursor::Document);
        all.insertText(toQt(yaml));
    }
}

} // namespace burnish
