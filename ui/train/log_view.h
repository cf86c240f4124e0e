#pragma once

#include "ui/train/run_view_model.h"

#include <QPlainTextEdit>

namespace burnish {

// A run's messages. It follows the newest only while it is scrolled to the end.
class LogView : public QPlainTextEdit {
    Q_OBJECT

public:
    explicit LogView(RunViewModel& run);

protected:
    void resizeEvent(QResizeEvent* event) override;

private:
    void write(const QString& line, RunViewModel::Severity severity);

    std::deque<std::pair<QString, RunViewModel::Severity>> m_lines; // To write them again in another theme.
};

} // namespace burnish
