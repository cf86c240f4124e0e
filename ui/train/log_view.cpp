#include "ui/train/log_view.h"

#include "ui/theme.h"

#include <QScrollBar>

namespace burnish {
namespace {

constexpr int maxLines = 2000;

} // namespace

LogView::LogView(RunViewModel& run) {
    setObjectName("log");
    setAccessibleName(tr("Log"));
    setReadOnly(true);
    setTextInteractionFlags(Qt::TextSelectableByMouse | Qt::TextSelectableByKeyboard);
    setMaximumBlockCount(maxLines);
    setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    document()->setDocumentMargin(0);

    connect(&run, &RunViewModel::cleared, this, [this] {
        m_lines.clear();
        clear();
    });
    connect(&run, &RunViewModel::logged, this, [this](const QString& line, RunViewModel::Severity severity) {
        m_lines.emplace_back(line, severity);
        if (m_lines.size() > maxLines)
            m_lines.pop_front();
        write(line, severity);
    });
    followTheme(this, [this] {
        clear();
        for (const auto& [line, severity] : m_lines)
            write(line, severity);
    });
}

void LogView::resizeEvent(QResizeEvent* event) {
    QScrollBar& bar = *verticalScrollBar();
    const bool wasAtEnd = bar.value() == bar.maximum();
    QPlainTextEdit::resizeEvent(event);
    if (wasAtEnd)
        bar.setValue(bar.maximum());
}

void LogView::write(const QString& line, RunViewModel::Severity severity) {
    const std::array styles{std::pair(colour::quiet, QString("%1")), std::pair(colour::accent, tr("Warning: %1")),
                            std::pair(colour::danger, tr("Error: %1"))};
    const auto& [tint, wording] = styles.at(static_cast<size_t>(severity));
    QScrollBar& bar = *verticalScrollBar();
    const bool wasAtEnd = bar.value() == bar.maximum();
    QTextCursor end(document());
    end.movePosition(QTextCursor::End);
    QTextCharFormat format;
    format.setForeground(tint);
    end.insertText((document()->isEmpty() ? "" : "\n") + wording.arg(line), format);
    if (wasAtEnd)
        bar.setValue(bar.maximum());
}

} // namespace burnish
