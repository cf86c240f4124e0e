#include "ui/train/log_view.h"

#include "ui/theme.h"

#include <QScrollBar>

namespace burnish {
namespace {

constexpr int maxLines = 2000;

void stayingAtEnd(QScrollBar& bar, const std::function<void()>& change) {
    const bool wasAtEnd = bar.value() == bar.maximum();
    change();
    if (wasAtEnd)
        bar.setValue(bar.maximum());
}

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
    stayingAtEnd(*verticalScrollBar(), [&] { QPlainTextEdit::resizeEvent(event); });
}

void LogView::write(const QString& line, RunViewModel::Severity severity) {
    const std::array styles{std::pair(colour::quiet, QString("%1")), std::pair(colour::accent, tr("Warning: %1")),
                            std::pair(colour::danger, tr("Error: %1"))};
    const auto& [tint, wording] = styles.at(static_cast<size_t>(severity));
    const QString text = (document()->isEmpty() ? "" : "\n") + wording.arg(line);
    QTextCursor end(document());
    end.movePosition(QTextCursor::End);
    QTextCharFormat format;
    format.setForeground(tint);
    stayingAtEnd(*verticalScrollBar(), [&] { end.insertText(text, format); });
}

} // namespace burnish
