#include "ui/data/caption_trial.h"

#include "ui/data/thumbnail_cache.h"
#include "ui/qt_conversions.h"
#include "ui/widgets/factories.h"

namespace burnish {

constexpr int trialImageSide = 144;

CaptionTrial::CaptionTrial()
    : m_thumbnail(centred(label())), m_caption(readOnlyText(tr("Trial caption"), "trialCaption", "field")),
      m_try(button({}, "tryCaption")) {
    m_thumbnail->setFixedSize(trialImageSide, trialImageSide);
    m_caption->setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Ignored);
    m_caption->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    QPushButton* next = button(tr("Next image"), "nextTrialImage");
    for (QPushButton* each : {m_try, next})
        each->setAutoDefault(false);
    setLayout(row({m_thumbnail, Grow{column({Grow{m_caption}, row({m_try, next, Grow()}, 8)}, 6)}}));

    connect(m_try, &QPushButton::clicked, this, &CaptionTrial::requested);
    connect(next, &QPushButton::clicked, this, [this] {
        ++m_current;
        showImage();
    });
    connect(&m_trying, &BackgroundJob::failed, this,
            [this](const Error& error) { showText(toSentence(error.withRemedy()), "field-warning"); });
    connect(&m_trying, &BackgroundJob::progressed, this, [this](int done, int total) {
        m_caption->setPlaceholderText(total > 1 ? tr("Getting the model ready: %L1 %").arg(100LL * done / total)
                                                : tr("Writing…"));
        m_caption->viewport()->update();
    });
}

// Giving back a model's memory takes a while.
CaptionTrial::~CaptionTrial() {
    QThreadPool::globalInstance()->start([session = std::move(m_session)] {});
}

void CaptionTrial::setImages(std::vector<CaptionTarget> images, size_t first) {
    m_images = std::move(images);
    m_current = first;
    showImage();
}

void CaptionTrial::setButton(const QString& text, bool isReady) {
    m_isReady = isReady && !m_images.empty();
    m_try->setText(text);
    m_try->setEnabled(m_isReady && !m_trying.isRunning());
}

void CaptionTrial::start(const CaptionRequest& request, const std::string& trigger) {
    const CaptionTarget image = withDefaultTrigger({m_images.at(m_current)}, trigger).front();
    m_trying.start(
        [session = m_session, request, image](const BackgroundJob::Progress& progress) {
            const auto onProgress = [&](const std::string&, int64_t done, int64_t total) { progress(done, total); };
            return session->tryOn(request, image, {.notify = [](const Notice&) {}, .onProgress = onProgress});
        },
        [this](const std::string& caption) { showText(toQt(caption)); });
    showText({});
}

std::shared_ptr<CaptionSession> CaptionTrial::takeSession() {
    m_trying.cancel();
    return std::move(m_session);
}

void CaptionTrial::showImage() {
    m_trying.cancel();
    showText({});
    if (m_images.empty())
        return;
    m_current %= m_images.size();
    const qreal ratio = devicePixelRatioF();
    const int64_t side = std::lround(trialImageSide * ratio);
    m_loadingThumbnail.start(
        [side, file = m_images[m_current].image](const auto&) { return renderCrop(file, {}, side); },
        [this, ratio](QImage image) {
            image.setDevicePixelRatio(ratio);
            m_thumbnail->setPixmap(QPixmap::fromImage(image));
        });
}

void CaptionTrial::showText(const QString& text, const char* styleClass) {
    setStyleClass(m_caption, styleClass);
    m_caption->setPlaceholderText(m_trying.isRunning() ? tr("Getting the model ready…") : tr("A trial is not saved."));
    m_caption->setPlainText(text);
    m_try->setEnabled(m_isReady && !m_trying.isRunning());
}

} // namespace burnish
