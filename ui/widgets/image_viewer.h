#pragma once

#include <QImage>
#include <QSlider>

namespace burnish {

// An image, large, and against another: beside it, under a wipe, or as their difference. It zooms and pans.
class ImageViewer : public QWidget {
    Q_OBJECT

public:
    enum class Mode : std::uint8_t { Beside, Wipe, Difference };
    static constexpr int wipeSpan = 200;

    ImageViewer();

    // With a null `other`, the image shows alone. The zoom is kept.
    void setImages(QImage image, QImage other = {});
    // What the image is an edit of. Side by side, it comes before the other two.
    void setReference(QImage reference);
    // Drawn above the two images.
    void setTitles(QString image, QString other);
    void setMode(Mode mode);
    // A slider that moves the wipe, and follows it. The image is to the left of the wipe.
    QSlider* makeWipeSlider(const QString& title, const QString& name) const;
    void zoomBy(double factor);
    double zoom() const { return m_zoom; }
    const QImage& image() const { return m_image; }
    const QImage& reference() const { return m_reference; }
    const QImage& other() const { return m_other; }

signals:
    void wiped(int position);
    void zoomed(double zoom);

protected:
    void paintEvent(QPaintEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mouseDoubleClickEvent(QMouseEvent*) override { zoomBy(m_zoom > 1 ? 0 : 4); }
    void wheelEvent(QWheelEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;

private:
    // One for each image that is side by side. With a reference, they are a column if that makes them larger.
    std::vector<QRect> frames() const;
    bool showsReference() const { return m_mode == Mode::Beside && !m_reference.isNull(); }
    void draw(QPainter& painter, const QRect& frame, const QImage& image) const;
    void setWipe(int position);
    void panBy(QPointF shares);

    QImage m_image;
    QImage m_other;
    QImage m_reference;
    QImage m_difference; // Null until it is shown.
    QString m_imageTitle;
    QString m_otherTitle;
    Mode m_mode = Mode::Beside;
    int m_wipe = wipeSpan / 2;
    double m_zoom = 1;
    QPointF m_centre{0.5, 0.5}; // As fractions of the image's sides.
    QPoint m_dragged;
    bool m_dragsWipe = false;
};

} // namespace burnish
