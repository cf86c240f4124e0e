#pragma once

#include "data/dataset.h"
#include "recipe/recipe.h"
#include "ui/background_job.h"

#include <QTimer>

namespace burnish {

// The dataset that the window shows. It grows during the scan, and can be edited afterwards.
class DatasetDocument : public QObject {
    Q_OBJECT

public:
    DatasetDocument();

    void scan(std::vector<DataSource> sources);
    // Scans the same sources again. What is left out stays so.
    void reload();
    void close();

    const Dataset& dataset() const { return m_dataset; }
    const std::vector<DatasetImage>& images() const { return m_dataset.images; }
    const std::vector<std::vector<size_t>>& nearDuplicates() const { return m_nearDuplicates; }
    // As scanned, with the current left-out images.
    std::vector<DataSource> sources() const;
    const fs::path& sourcePath(size_t index) const { return m_sources.at(index).path; }
    bool isScanning() const { return m_scan.isRunning(); }

    // `change` must not add, remove or reorder images.
    void edit(const std::function<void(std::vector<DatasetImage>&)>& change);

signals:
    void aboutToClose();
    void closed();
    void started();
    void imagesAdded();
    void scanned();
    void edited();
    void progressed(int done, int total);
    void failed(const Error& error);

private:
    struct Inbox;

    void drainInbox();

    std::vector<DataSource> m_sources;
    Dataset m_dataset;
    std::vector<std::vector<size_t>> m_nearDuplicates;
    std::shared_ptr<Inbox> m_inbox;
    QTimer m_inboxTimer;
    BackgroundJob m_scan;
};

} // namespace burnish
