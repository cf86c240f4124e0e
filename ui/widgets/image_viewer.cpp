#include "ui/widgets/image_viewer.h"

#include "ui/theme.h"
#include "ui/widgets/factories.h"
#include "ui/widgets/tile_view.h"

#include <QKeyEvent>
#include <QPainter>
#include <cmath>

namespace burnish {
namespace {

constexpr int viewerGap = 8;
constexpr int titleHeight = 22;
constexpr double maxZoom = 32;

QImage differenceOf(QImage image, const QImage& other) {
    QPainter painter(&image);
    painter.setCompositionMode(QPainter::CompositionMode_Difference);
    painter.drawImage(image.rect(), other);
    painter.end();
    return image;
}

} // namespace

ImageViewer::ImageViewer() {
    setMinimumSize(140, 140);
    setFocusPolicy(Qt::StrongFocus);
    setAccessibleDescription(tr("Plus and minus zoom, and the arrows pan."));
}

void ImageViewer::setImages(QImage image, QImage other) {
    m_image = std::move(image);
    m_other = std::move(other);
    m_difference = {};
    update();
}

void ImageViewer::setReference(QImage reference) {
    m_reference = std::move(reference);
    update();
}

void ImageViewer::setTitles(QString image, QString other) {
    m_imageTitle = std::move(image);
    m_otherTitle = std::move(other);
    update();
}

void ImageViewer::setMode(Mode mode) {
    m_mode = mode;
    update();
}

QSlider* ImageViewer::makeWipeSlider(const QString& title, const QString& name) const {
    QSlider* slider = named(new QSlider(Qt::Horizontal), name, title);
    slider->setRange(0, wipeSpan);
    slider->setValue(m_wipe);
    connect(slider, &QSlider::valueChanged, this, &ImageViewer::setWipe);
    connect(this, &ImageViewer::wiped, slider, &QSlider::setValue);
    return slider;
}

void ImageViewer::setWipe(int position) {
    m_wipe = std::clamp(position, 0, wipeSpan);
    emit wiped(m_wipe);
    update();
}

void ImageViewer::zoomBy(double factor) {
    m_zoom = std::clamp(m_zoom * factor, 1.0, maxZoom);
    setCursor(m_zoom > 1 ? Qt::OpenHandCursor : Qt::ArrowCursor);
    panBy({});
    emit zoomed(m_zoom);
}

void ImageViewer::panBy(QPointF shares) {
    const double half = 0.5 / m_zoom;
    m_centre += shares;
    m_centre = {std::clamp(m_centre.x(), half, 1 - half), std::clamp(m_centre.y(), half, 1 - half)};
    update();
}

std::vector<QRect> ImageViewer::frames() const {
    const int count = (m_mode == Mode::Beside && !m_other.isNull() ? 2 : 1) + (showsReference() ? 1 : 0);
    const int top = m_imageTitle.isEmpty() && !showsReference() ? 0 : titleHeight;
    const auto fitted = [&](QSize grid) {
        const QSize available((width() + viewerGap) / grid.width() - viewerGap,
                              (height() + viewerGap) / grid.height() - viewerGap - top);
        return (m_image.isNull() ? QSize(1, 1) : m_image.size()).scaled(available, Qt::KeepAspectRatio);
    };
    const bool isColumn = showsReference() && fitted({1, count}).width() > fitted({count, 1}).width();
    const QSize size = fitted(isColumn ? QSize(1, count) : QSize(count, 1));
    const QPoint stride = isColumn ? QPoint(0, size.height() + viewerGap + top) : QPoint(size.width() + viewerGap, 0);
    const QPoint spare = QPoint(width() - size.width(), height() - top - size.height()) - (count - 1) * stride;
    std::vector all{QRect({spare.x() / 2, top + spare.y() / 2}, size)};
    while (std::ssize(all) < count)
        all.push_back(all.back().translated(stride));
    return all;
}

void ImageViewer::draw(QPainter& painter, const QRect& frame, const QImage& image) const {
    if (m_zoom == 1 && image.width() > frame.width()) { // QPainter's own scaling would alias.
        drawFitted(painter, frame, image);
        return;
    }
    QRectF part({}, QSizeF(image.size()) / m_zoom);
    part.moveCenter({m_centre.x() * image.width(), m_centre.y() * image.height()});
    painter.setRenderHint(QPainter::SmoothPixmapTransform, m_zoom == 1); // Nearest-neighbour when zoomed in.
    painter.fillRect(frame, colour::canvas);
    painter.drawImage(frame, image, part);
    painter.setPen(colour::line);
    painter.drawRect(frame.adjusted(0, 0, -1, -1));
}

void ImageViewer::paintEvent(QPaintEvent*) {
    QPainter painter(this);
    const std::vector<QRect> rects = frames();
    const QRect first = rects.at(showsReference() ? 1 : 0);
    const auto write = [&](const QRect& frame, const QString& text, Qt::Alignment side) {
        painter.setPen(colour::quiet);
        painter.drawText(QRect(frame.left(), frame.top() - titleHeight, frame.width(), titleHeight),
                         static_cast<int>(side | Qt::AlignVCenter), text);
    };

    if (showsReference()) {
        draw(painter, rects.front(), m_reference);
        write(rects.front(), tr("Reference"), Qt::AlignLeft);
    }
    if (m_mode == Mode::Difference && !m_other.isNull() && !m_image.isNull()) {
        if (m_difference.isNull())
            m_difference = differenceOf(m_image, m_other);
        draw(painter, first, m_difference);
        write(first, tr("Black where they agree"), Qt::AlignLeft);
    } else {
        if (!m_other.isNull()) {
            draw(painter, rects.back(), m_other);
            write(rects.back(), m_otherTitle, m_mode == Mode::Wipe ? Qt::AlignRight : Qt::AlignLeft);
        }
        write(first, m_imageTitle, Qt::AlignLeft);
        const bool wipes = m_mode == Mode::Wipe && !m_other.isNull();
        const int split = wipes ? first.width() * m_wipe / wipeSpan : first.width();
        painter.setClipRect(QRect(first.topLeft(), QSize(split, first.height())));
        draw(painter, first, m_image);
        painter.setClipping(false);
        if (wipes)
            painter.fillRect(first.left() + split - 1, first.top(), 2, first.height(), colour::accent);
    }
    if (hasFocus())
        drawFocus(painter, rects.front().united(rects.back()));
}

void ImageViewer::mousePressEvent(QMouseEvent* event) {
    const QRect frame = frames().front();
    m_dragged = event->pos();
    m_dragsWipe = m_mode == Mode::Wipe &&
                  (m_zoom == 1 || std::abs(m_dragged.x() - frame.left() - frame.width() * m_wipe / wipeSpan) < 10);
    mouseMoveEvent(event);
}

void ImageViewer::mouseMoveEvent(QMouseEvent* event) {
    const QRect frame = frames().front();
    const QPointF moved = std::exchange(m_dragged, event->pos()) - event->pos();
    if (frame.isEmpty())
        return;
    if (m_dragsWipe)
        setWipe((event->pos().x() - frame.left()) * wipeSpan / frame.width());
    else
        panBy(QPointF(moved.x() / frame.width(), moved.y() / frame.height()) / m_zoom);
}

// Zooms about the pointer.
void ImageViewer::wheelEvent(QWheelEvent* event) {
    const std::vector<QRect> rects = frames();
    const QRectF frame = std::ranges::min(
        rects, {}, [&](const QRect& each) { return (each.center() - event->position()).manhattanLength(); });
    const QPointF offset = event->position() - frame.center();
    const double before = m_zoom;
    zoomBy(std::pow(1.25, event->angleDelta().y() / 120.0));
    if (!frame.isEmpty())
        panBy(QPointF(offset.x() / frame.width(), offset.y() / frame.height()) * (1 / before - 1 / m_zoom));
}

void ImageViewer::keyPressEvent(QKeyEvent* event) {
    const std::map<int, QPointF> arrows{
        {Qt::Key_Left, {-1, 0}}, {Qt::Key_Right, {1, 0}}, {Qt::Key_Up, {0, -1}}, {Qt::Key_Down, {0, 1}}};
    const std::map<int, double> zooms{{Qt::Key_Plus, 2}, {Qt::Key_Equal, 2}, {Qt::Key_Minus, 0.5}, {Qt::Key_0, 0}};
    if (arrows.contains(event->key()))
        panBy(arrows.at(event->key()) / (8 * m_zoom));
    else if (zooms.contains(event->key()))
        zoomBy(zooms.at(event->key()));
    else
        event->ignore();
}

} // namespace burnish
