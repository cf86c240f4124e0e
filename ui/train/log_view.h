#pragma once

#include "ui/train/watched_run.h"

#include <QPlainTextEdit>

namespace burnish {

// A run's messages. It follows the newest only while it is scrolled to the end.
class LogView : public QPlainTextEdit {
    Q_OBJECT

public:
    explicit LogView(WatchedRun& run);

private:
    void write(const QString& line, WatchedRun::Severity severity);

    std::deque<std::pair<QString, WatchedRun::Severity>> m_lines; // To write them again in another theme.
};

} // namespace burnish
