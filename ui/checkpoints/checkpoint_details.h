#pragma once

#include "runs/run_summaries.h"
#include "ui/background_job.h"

#include <QImage>
#include <set>

namespace burnish {

// Lazily loads thumbnails and verifies checksums for the checkpoints in view, the latest request first.
class CheckpointDetails : public QObject {
    Q_OBJECT

public:
    static constexpr int thumbnailSide = 34;
    static constexpr int thumbnailCount = 4;

    // Each returns the cached value, and emits loaded() if that changes.
    QList<QImage> thumbnails(const RunFolder& run, const CheckpointSummary& checkpoint);
    std::string damage(const CheckpointSummary& checkpoint);

    // Invalidates the cache: each checkpoint is read again when it is next requested.
    void invalidate();

signals:
    void loaded(const fs::path& checkpoint);

private:
    struct Request {
        fs::path checkpoint;
        RunFolder run;
        int64_t step = 0;
    };

    void loadNext();
    void verifyNext();

    std::map<fs::path, QList<QImage>> m_thumbnails;
    std::map<fs::path, std::string> m_damage;
    std::set<fs::path> m_loadRequested;
    std::set<fs::path> m_verifyRequested;
    std::vector<Request> m_toLoad;
    std::vector<fs::path> m_toVerify;
    std::shared_ptr<Verifier> m_verifier = std::make_shared<Verifier>(); // One job at a time uses it.
    BackgroundJob m_loading;
    BackgroundJob m_verifying;
};

} // namespace burnish
