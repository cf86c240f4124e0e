#pragma once

#include "train/events.h"
#include "ui/background_job.h"
#include "ui/delayed_call.h"
#include "ui/train/slot_order.h"

#include <QAbstractTableModel>
#include <QCache>
#include <QImage>

namespace burnish {

// A slot's references in one image. Null if it has none.
QImage joinedReferences(const SampleSlot& slot);

// A run's samples: a row for each prompt, and a column for each step. Images load lazily into an LRU cache.
class SampleModel : public QAbstractTableModel {
    Q_OBJECT

public:
    struct Sample {
        QImage image; // Null until it is read, and where the step lacks it.
        Scores scores;
        QImage nearestImage;
    };

    SampleModel();

    void restart(const RunStarted& start);
    void setFolder(const fs::path& run) { m_run = {run}; }
    void addPrompt(const SampleSlot& slot);
    void addStep(int64_t step);
    void add(const SampleReady& sample);
    void setCheckpoints(const std::vector<int64_t>& steps);

    const std::set<int64_t>& checkpoints() const { return m_checkpoints; } // Their steps.
    int64_t stepOf(int column) const { return m_steps.at(column); }
    int columnOf(int64_t step) const; // The first column at or after `step`.
    QString promptOf(int row) const { return m_slots.at(m_order.slotOf(row)).prompt; }
    QImage targetOf(int row) const { return m_slots.at(m_order.slotOf(row)).target; }
    QImage referenceOf(int row) const { return m_slots.at(m_order.slotOf(row)).reference; }
    bool hasReferences() const;
    QImage startOf(int row) const { return m_steps.empty() || m_steps.front() > 0 ? QImage() : sampleAt(row, 0).image; }
    Sample sampleAt(int row, int column) const;

    int rowCount(const QModelIndex& parent = {}) const override;
    int columnCount(const QModelIndex& parent = {}) const override;
    QVariant data(const QModelIndex& index, int role) const override;
    QVariant headerData(int section, Qt::Orientation orientation, int role) const override;

signals:
    void checkpointsChanged();

private:
    struct Slot {
        QString prompt;
        QImage target;
        QImage reference;
    };
    using StepSamples = std::map<size_t, Sample>; // By slot.

    static Sample sampleOf(const Image& image, const Scores& scores, const std::optional<Image>& nearestImage);
    void addSlot(const SampleSlot& slot);
    void readNext();
    void keep(int64_t step, StepSamples samples);

    RunFolder m_run;
    std::vector<Slot> m_slots;
    SlotOrder m_order;
    std::vector<int64_t> m_steps;
    std::set<int64_t> m_checkpoints;
    QCache<int64_t, StepSamples> m_cache;
    mutable std::vector<int64_t> m_requestedSteps; // The latest is read first.
    mutable DelayedCall m_readSoon{0, [this] { readNext(); }};
    BackgroundJob m_reading;
};

} // namespace burnish
