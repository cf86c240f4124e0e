#include "ui/data/dataset_document.h"

#include "data/dataset_report.h"
#include "data/disk_cache.h"
#include "data/scan.h"

#include <QThreadPool>
#include <mutex>
#include <utility>

namespace burnish {

struct DatasetDocument::Inbox {
    std::mutex mutex;
    std::vector<DatasetImage> images;
};

DatasetDocument::DatasetDocument() {
    m_inboxTimer.setInterval(100);
    connect(&m_inboxTimer, &QTimer::timeout, this, &DatasetDocument::drainInbox);
    connect(&m_scan, &BackgroundJob::progressed, this, &DatasetDocument::progressed);
    connect(&m_scan, &BackgroundJob::failed, this, [this](const Error& error) {
        close();
        emit failed(error);
    });
}

void DatasetDocument::scan(std::vector<DataSource> sources) {
    close();
    m_sources = std::move(sources);
    m_inbox = std::make_shared<Inbox>();
    const auto work = [sources = m_sources, inbox = m_inbox](const BackgroundJob::Progress& progress) {
        const Dataset dataset = scanDataset(sources, {progress, [&](const DatasetImage& image) {
                                                          const std::scoped_lock lock(inbox->mutex);
                                                          inbox->images.push_back(image);
                                                      }});
        dataset.cache->trim();
        auto groups = burnish::nearDuplicates(dataset);
        // The images were already sent through the inbox.
        return std::pair(Dataset{{}, dataset.findings, dataset.cache}, std::move(groups));
    };
    m_scan.start(work, [this](const auto& result) {
        m_inboxTimer.stop();
        m_dataset.findings = result.first.findings;
        m_dataset.cache = result.first.cache;
        m_nearDuplicates = result.second;
        drainInbox();
        emit scanned();
    });
    m_inboxTimer.start();
    emit started();
}

void DatasetDocument::reload() {
    scan(sources());
}

void DatasetDocument::close() {
    m_scan.cancel();
    m_inboxTimer.stop();
    emit aboutToClose();
    QThreadPool::globalInstance()->start([cache = std::move(m_dataset.cache)] {}); // Its destructor does I/O.
    m_sources.clear();
    m_dataset = {};
    m_nearDuplicates.clear();
    emit closed();
}

std::vector<DataSource> DatasetDocument::sources() const {
    std::vector<DataSource> sources = m_sources;
    if (isScanning())
        return sources;
    for (DataSource& source : sources)
        source.leaveOut.clear();
    for (const DatasetImage& image : images())
        if (image.leftOut)
            sources[image.source].leaveOut.push_back(image.file.name);
    for (DataSource& source : sources) { // Two subsets of a config may share a folder.
        std::ranges::sort(source.leaveOut);
        source.leaveOut.erase(std::ranges::unique(source.leaveOut).begin(), source.leaveOut.end());
    }
    return sources;
}

void DatasetDocument::edit(const std::function<void(std::vector<DatasetImage>&)>& change) {
    change(m_dataset.images);
    emit edited();
}

void DatasetDocument::drainInbox() {
    std::unique_lock lock(m_inbox->mutex);
    std::vector<DatasetImage> newImages = std::exchange(m_inbox->images, {});
    lock.unlock();
    std::ranges::move(newImages, std::back_inserter(m_dataset.images));
    if (!newImages.empty())
        emit imagesAdded();
}

} // namespace burnish
