#pragma once

#include "core/files.h"

#include <QWidget>

class QFrame;
class QMimeData;

namespace burnish {

std::vector<fs::path> localPaths(const QMimeData& data);

// Covers its parent while files are dragged over that, and shows what they would become.
class DropTargets : public QWidget {
    Q_OBJECT

public:
    explicit DropTargets(QWidget* parent);

    bool eventFilter(QObject* watched, QEvent* event) override;

signals:
    void droppedAsDataset(const std::vector<fs::path>& paths);
    void droppedAsRegularisation(const std::vector<fs::path>& paths);

protected:
    void paintEvent(QPaintEvent* event) override;

private:
    void follow(QDropEvent& drag);
    bool isOverRegularisation(const QDropEvent& drag) const;

    QFrame* m_dataset;
    QFrame* m_regularisation;
};

} // namespace burnish
