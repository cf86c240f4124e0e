#pragma once

#include "session/caption_session.h"
#include "ui/background_job.h"

#include <QWidget>

class QLabel;
class QPlainTextEdit;
class QPushButton;

namespace burnish {

// Shows the caption that one image would get. The model stays loaded from one trial to the next.
class CaptionTrial : public QWidget {
    Q_OBJECT

public:
    CaptionTrial();
    ~CaptionTrial() override;
    CaptionTrial(const CaptionTrial&) = delete;
    CaptionTrial& operator=(const CaptionTrial&) = delete;

    void setImages(std::vector<CaptionTarget> images, size_t first);
    void setButton(const QString& text, bool isReady);
    // `trigger` is for an image that has none.
    void start(const CaptionRequest& request, const std::string& trigger);
    // Ends any trial, and hands over the model.
    std::shared_ptr<CaptionSession> takeSession();

signals:
    void requested();

private:
    void showImage();
    void showText(const QString& text, const char* styleClass = "field");

    std::vector<CaptionTarget> m_images;
    size_t m_current = 0;
    bool m_isReady = false;
    std::shared_ptr<CaptionSession> m_session = std::make_shared<CaptionSession>();
    QLabel* m_thumbnail;
    QPlainTextEdit* m_caption;
    QPushButton* m_try;
    BackgroundJob m_loadingThumbnail;
    BackgroundJob m_trying;
};

} // namespace burnish
