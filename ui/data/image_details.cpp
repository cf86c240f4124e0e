#include "ui/data/image_details.h"

#include "core/text.h"
#include "data/augmentation.h"
#include "data/dataset_report.h"
#include "data/references.h"
#include "ui/background_job.h"
#include "ui/qt_conversions.h"
#include "ui/theme.h"
#include "ui/widgets/factories.h"
#include "ui/widgets/tile_view.h"

#include <QPainter>
#include <QPlainTextEdit>

namespace burnish {

constexpr int64_t viewSide = 560; // Enough for a 2x screen.

class ImageDetails::CropView final : public QWidget {
public:
    void showCrop(const DatasetImage& image, const Crop& crop) {
        if (std::exchange(m_hash, image.info.hash) != image.info.hash) {
            m_image = {};
            m_loading.start([file = image.file](const auto&) { return renderCrop(file, {}, viewSide); },
                            [this](const QImage& rendered) {
                                m_image = rendered;
                                update();
                            });
        }
        const Size size = image.info.size;
        const auto share = [](int64_t part, int64_t whole) {
            return static_cast<double>(part) / static_cast<double>(whole);
        };
        m_kept = {share(crop.left, size.width), share(crop.top, size.height), share(crop.kept.width, size.width),
                  share(crop.kept.height, size.height)};
        update();
    }

protected:
    void paintEvent(QPaintEvent*) override {
        QPainter painter(this);
        const QRect whole = drawFitted(painter, rect(), m_image);
        const QRect kept =
            QTransform(whole.width(), 0, 0, whole.height(), whole.x(), whole.y()).mapRect(m_kept).toRect();
        if (m_image.isNull() || kept == whole)
            return;
        for (const QRect& cut : QRegion(whole) - kept)
            painter.fillRect(cut, QColor(255, 255, 255, 170));
        painter.setPen(colour::accent);
        painter.drawRect(kept.adjusted(0, 0, -1, -1));
    }

private:
    QImage m_image;
    QRectF m_kept; // As fractions of the image.
    std::string m_hash;
    BackgroundJob m_loading;
};

ImageDetails::ImageDetails(const DatasetDocument& dataset, const ImageListModel& model)
    : m_data(dataset), m_model(model), m_view(new CropView), m_referenceView(new CropView),
      m_name(elidedLabel("heading", Qt::ElideLeft)), m_info(named(paragraph({}, "quiet"), "imageFacts")),
      m_captions(readOnlyText({}, {}, "text")), m_edit(button(tr("Edit caption"), "editCaption")),
      m_leaveOut(button({}, "leaveOut")), m_content(new QWidget),
      m_hint(centred(label(tr("Select an image to see its crop.\nDouble-click to edit its caption."), "quiet"))) {
    m_captions->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    m_captions->setMinimumHeight(20);
    m_captions->setSizePolicy(QSizePolicy::Preferred, QSizePolicy::Ignored);
    m_captions->document()->setDocumentMargin(0);
    m_content->setLayout(column({Grow{row({Grow{m_referenceView}, Grow{m_view}}, 6), 2}, m_name, m_info,
                                 Grow{m_captions}, row({Grow{m_edit}, Grow{m_leaveOut}}, 8)},
                                6));
    setLayout(column({m_content, m_hint}));
    layout()->setContentsMargins(0, 10, 0, 0);
    connect(m_edit, &QPushButton::clicked, this, &ImageDetails::editRequested);
    connect(m_leaveOut, &QPushButton::clicked, this, &ImageDetails::leaveOutRequested);
    showImages({});
}

QString ImageDetails::describe(const DatasetImage& image) const {
    const Size size = image.info.size;
    std::vector<std::string> buckets;
    for (const auto& [resolution, bucket] : m_model.buckets().allOf(size))
        buckets.push_back(concat(bucket.width, "×", bucket.height));
    const int64_t cut = std::lround(100 * croppedFraction(size, m_model.buckets()));
    const int64_t tokens = m_model.tokens().count(image.caption());
    const int64_t chunks = m_model.tokens().chunksFor(tokens);
    const int64_t maxTokens = m_model.tokens().maxTokens;
    const ImageSettings& imageSettings = image.imageSettings;
    return toQt(concat(size.width, "×", size.height, " → ", join(buckets, ", "),
                       isTooSmall(size, m_model.buckets()) ? ", enlarged" : "",
                       cut > 0 ? concat(", ", cut, " % cut") : "", "\n", counted(tokens, "token"),
                       chunks > 1 && maxTokens == INT64_MAX ? concat(" in ", chunks, " chunks") : "",
                       tokens > maxTokens ? concat(", but the model reads only ", counted(maxTokens, "token")) : "",
                       imageSettings.repeats > 1 ? concat(", ", counted(imageSettings.repeats, "repeat")) : "",
                       imageSettings.isRegularisation ? ", for regularisation" : "",
                       imageSettings.flip ? ", flips" : "", imageSettings.randomCrop ? ", random crops" : "",
                       image.references.empty() ? "" : "\nFrom " + describeReferences(image, m_model.buckets()),
                       image.captionFile.empty() ? "\nUnpack its archive to edit captions." : ""));
}

void ImageDetails::showImages(const std::vector<size_t>& images) {
    m_content->setVisible(!images.empty());
    m_hint->setVisible(images.empty());
    if (images.empty())
        return;
    const DatasetImage& image = m_data.images().at(images.front());
    m_name->setText(toQt(image.file.name));
    m_name->setToolTip(plainTooltip(toQt(image.file.path)));
    m_info->setText(describe(image));
    m_captions->setPlainText(toQt(join(image.captions(), "\nor\n")));
    m_edit->setEnabled(!m_data.isScanning() && !image.captionFile.empty());
    m_edit->setToolTip(plainTooltip(tr("Saves to %1").arg(toQt(image.captionFile))));
    m_leaveOut->setEnabled(!m_data.isScanning());
    m_leaveOut->setText((image.leftOut ? tr("Put back") : tr("Leave out")) +
                        (images.size() > 1 ? tr(" %L1").arg(images.size()) : ""));
    const Crop crop = cropOf(image, m_model.buckets());
    m_view->showCrop(image, crop);
    m_referenceView->setVisible(!image.references.empty());
    if (!image.references.empty())
        m_referenceView->showCrop(image.references.front(),
                                  referenceCropOf(image.references.front(), image, crop, m_model.buckets()));
}

} // namespace burnish
