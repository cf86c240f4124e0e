#pragma once

#include "runs/catalogue.h"
#include "ui/background_job.h"

#include <QImage>
#include <set>

namespace burnish {

// What is too slow to learn of every checkpoint, and so is fetched for those that are looked at, the latest first.
class CheckpointDetails : public QObject {
    Q_OBJECT

public:
    static constexpr int thumbnailSide = 34;
    static constexpr int thumbnailCount = 4;

    // Each gives what is known so far, and emits arrived() if that changes.
    QList<QImage> thumbnails(const RunFolder& run, const CheckpointSummary& checkpoint);
    std::string damage(const CheckpointSummary& checkpoint);

    // The disk may have changed, so each checkpoint is looked at again when it is next asked for.
    void expire();

signals:
    void arrived(const fs::path& checkpoint);

private:
    struct Wanted {
        fs::path checkpoint;
        RunFolder run;
        int64_t step = 0;
    };

    void loadNext();
    void verifyNext();

    std::map<fs::path, QList<QImage>> m_thumbnails;
    std::map<fs::path, std::string> m_damage;
    std::set<fs::path> m_loadAsked;
    std::set<fs::path> m_verifyAsked;
    std::vector<Wanted> m_toLoad;
    std::vector<fs::path> m_toVerify;
    std::shared_ptr<Verifier> m_verifier = std::make_shared<Verifier>(); // One job at a time uses it.
    BackgroundJob m_loading;
    BackgroundJob m_verifying;
};

} // namespace burnish
