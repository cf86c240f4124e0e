#include "ui/setup/yaml_view.h"

#include "ui/conversions.h"
#include "ui/widgets/parts.h"

#include <QFontDatabase>

namespace burnish {

YamlView::YamlView(RunSetup& setup) : m_setup(&setup) {
    setObjectName("yaml");
    setAccessibleName(tr("The recipe as YAML"));
    setLook(this, "field");
    setFont(QFontDatabase::systemFont(QFontDatabase::FixedFont));
    setTabChangesFocus(true);
    setPlaceholderText(tr("Nothing is chosen yet. Type keys here, such as  steps: 800"));

    connect(this, &QPlainTextEdit::textChanged, this, [this] {
        m_pause.start();
        m_setup->markYamlPending();
    });
    connect(&setup, &RunSetup::yamlFlushRequested, this, &YamlView::handOver);
    connect(&setup, &RunSetup::changed, this, &YamlView::showRecipe);
}

void YamlView::focusOutEvent(QFocusEvent* event) {
    if (m_pause.isActive())
        handOver();
    QPlainTextEdit::focusOutEvent(event);
}

void YamlView::handOver() {
    m_pause.stop();
    const QScopedValueRollback handing(m_isHandingOver, true);
    m_setup->setYaml(toPlainText().toStdString());
}

void YamlView::showRecipe() {
    setReadOnly(m_setup->isLocked());
    if (m_pause.isActive() || (!isVisible() && !m_isHandingOver))
        return;
    const auto complaint = m_setup->complaints().find(RecipeEditor::yamlKey);
    const std::string yaml =
        complaint != m_setup->complaints().end() ? complaint->second.text : m_setup->choices().yaml();
    if (std::exchange(m_meant, yaml) != yaml && !m_isHandingOver) {
        const QSignalBlocker notTheUser(this);
        QTextCursor all(document()); // So that Undo brings back what was typed.
        all.select(QTextCursor::Document);
        all.insertText(toQt(yaml));
    }
}

} // namespace burnish
