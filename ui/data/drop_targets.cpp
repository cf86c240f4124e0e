#include "ui/data/drop_targets.h"

#include "ui/qt_conversions.h"
#include "ui/theme.h"
#include "ui/widgets/factories.h"

#include <QDropEvent>
#include <QMimeData>
#include <QPainter>

namespace burnish {
namespace {

QFrame* dropTarget(const QString& name, const QString& title, const QString& hint) {
    QFrame* frame = named(new QFrame, name);
    frame->setLayout(padded(
        column({Grow(), centred(label(title, "headline")), centred(paragraph(hint, "quiet")), Grow()}, 8), 40, 12));
    return frame;
}

} // namespace

std::vector<fs::path> localPaths(const QMimeData& data) {
    std::vector<fs::path> paths;
    for (const QUrl& url : data.urls())
        if (url.isLocalFile())
            paths.push_back(toPath(url.toLocalFile()));
    return paths;
}

DropTargets::DropTargets(QWidget* parent)
    : QWidget(parent),
      m_dataset(dropTarget(
          "dropDataset", tr("A new dataset"),
          tr("Images to learn from, beside those that are here.\nA model, a recipe or a run opens as usual."))),
      m_regularisation(dropTarget("dropRegularisation", tr("Regularisation images"),
                                  tr("Other examples of the subject's class, which keep the model from forgetting it. "
                                     "The base model fills an empty folder."))) {
    setLayout(padded(row({Grow{m_dataset, 3}, Grow{m_regularisation, 2}})));
    hide();
    parent->setAcceptDrops(true);
    parent->installEventFilter(this);
}

bool DropTargets::eventFilter(QObject* /*watched*/, QEvent* event) {
    const QEvent::Type type = event->type();
    if (type == QEvent::DragLeave || type == QEvent::Drop || type == QEvent::Hide)
        hide();
    if (type != QEvent::DragEnter && type != QEvent::DragMove && type != QEvent::Drop)
        return false;
    auto& drag = static_cast<QDropEvent&>(*event);
    if (type == QEvent::DragEnter) {
        if (localPaths(*drag.mimeData()).empty())
            return false;
        setGeometry(parentWidget()->rect());
        raise();
        show();
    }
    follow(drag);
    if (type == QEvent::Drop && isOverRegularisation(drag))
        emit droppedAsRegularisation(localPaths(*drag.mimeData()));
    else if (type == QEvent::Drop)
        emit droppedAsDataset(localPaths(*drag.mimeData()));
    return true;
}

void DropTargets::follow(QDropEvent& drag) {
    drag.setDropAction(Qt::CopyAction); // After a move, a file manager would delete the folder.
    drag.accept();
    setStyleClass(m_dataset, isOverRegularisation(drag) ? "drop" : "drop-hover");
    setStyleClass(m_regularisation, isOverRegularisation(drag) ? "drop-hover" : "drop");
}

bool DropTargets::isOverRegularisation(const QDropEvent& drag) const {
    return drag.position().x() >= m_regularisation->x();
}

void DropTargets::paintEvent(QPaintEvent* /*event*/) {
    QPainter(this).fillRect(rect(), colour::canvas);
}

} // namespace burnish
