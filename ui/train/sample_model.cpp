#include "ui/train/sample_model.h"

#include "data/references.h"
#include "session/display_text.h"
#include "ui/qt_conversions.h"
#include "ui/widgets/sample_grid_view.h"

namespace burnish {
namespace {

constexpr qsizetype cacheBytes = 512L * 1024 * 1024;
constexpr size_t maxRequests = 24; // Earlier requests have scrolled out of view.

} // namespace

QImage joinedReferences(const SampleSlot& slot) {
    return slot.references.empty() ? QImage() : toQt(sideBySide(slot.references, slot.references.front().size.height));
}

SampleModel::SampleModel() : m_cache(cacheBytes) {}

void SampleModel::restart(const RunStarted& start) {
    beginResetModel();
    m_reading.cancel();
    m_run = {start.folder};
    m_slots.clear();
    m_order = {};
    m_steps.clear();
    m_checkpoints.clear();
    m_cache.clear();
    m_requestedSteps.clear();
    for (const SampleSlot& slot : start.sampleSlots)
        addSlot(slot);
    endResetModel();
}

void SampleModel::addSlot(const SampleSlot& slot) {
    m_slots.push_back({toQt(slot.prompt), slot.target ? toQt(*slot.target) : QImage(), joinedReferences(slot)});
    m_order.add(slot);
}

bool SampleModel::hasReferences() const {
    return std::ranges::any_of(m_slots, [](const Slot& slot) { return !slot.reference.isNull(); });
}

void SampleModel::addPrompt(const SampleSlot& slot) {
    beginInsertRows({}, m_order.rowFor(slot), m_order.rowFor(slot));
    addSlot(slot);
    endInsertRows();
}

void SampleModel::setCheckpoints(const std::vector<int64_t>& steps) {
    m_checkpoints = {steps.begin(), steps.end()};
    emit checkpointsChanged();
}

SampleModel::Sample SampleModel::sampleOf(const Image& image, const Scores& scores,
                                          const std::optional<Image>& nearestImage) {
    return {toQt(image), scores, nearestImage ? toQt(*nearestImage) : QImage()};
}

int SampleModel::columnOf(int64_t step) const {
    return static_cast<int>(std::ranges::lower_bound(m_steps, step) - m_steps.begin());
}

void SampleModel::addStep(int64_t step) {
    if (std::ranges::binary_search(m_steps, step))
        return;
    const int column = columnOf(step);
    beginInsertColumns({}, column, column);
    m_steps.insert(m_steps.begin() + column, step);
    endInsertColumns();
}

void SampleModel::add(const SampleReady& sample) {
    const StepSamples* known = m_cache.object(sample.step);
    if (known == nullptr && sample.slot > 0) { // The rest of this step is not cached, so read it all from disk.
        m_reading.cancel();
        m_readSoon.start();
        addStep(sample.step);
        return;
    }
    StepSamples samples = known != nullptr ? *known : StepSamples();
    samples[sample.slot] = sampleOf(sample.image, sample.scores, sample.nearestImage);
    keep(sample.step, std::move(samples));
    addStep(sample.step);
}

void SampleModel::keep(int64_t step, StepSamples samples) {
    if (StepSamples* known = m_cache.object(step))
        samples.merge(*known);
    qsizetype bytes = 1;
    for (const auto& [slot, sample] : samples)
        bytes += sample.image.sizeInBytes() + sample.nearestImage.sizeInBytes();
    // However large they are, all the steps in view must fit, or they would be read again and again.
    m_cache.insert(step, new StepSamples(std::move(samples)),
                   std::min<qsizetype>(bytes, cacheBytes / (2 * maxRequests)));
    if (std::ranges::binary_search(m_steps, step) && rowCount() > 0) {
        emit dataChanged(index(0, columnOf(step)), index(rowCount() - 1, columnOf(step)));
        if (step == 0)
            emit headerDataChanged(Qt::Vertical, 0, rowCount() - 1);
    }
}

SampleModel::Sample SampleModel::sampleAt(int row, int column) const {
    const size_t slot = m_order.slotOf(row);
    if (const StepSamples* samples = m_cache.object(stepOf(column)))
        return samples->contains(slot) ? samples->at(slot) : Sample();
    std::erase(m_requestedSteps, stepOf(column));
    m_requestedSteps.push_back(stepOf(column));
    if (m_requestedSteps.size() > maxRequests)
        m_requestedSteps.erase(m_requestedSteps.begin());
    m_readSoon.start();
    return {};
}

void SampleModel::readNext() {
    if (m_reading.isRunning() || m_requestedSteps.empty())
        return;
    const int64_t step = m_requestedSteps.back();
    m_reading.start(
        [run = m_run, step, prompts = m_slots](const auto&) {
            StepSamples samples;
            for (SavedSample& sample : readSamples(run, step, 0, prompts.size()))
                if (toQt(sample.file.text["prompt"]) == prompts[sample.slot].prompt) // A resume may have changed it.
                    samples[sample.slot] = sampleOf(sample.file.image, sample.scores, sample.nearestImage);
            return samples;
        },
        [this, step](const StepSamples& samples) {
            std::erase(m_requestedSteps, step);
            keep(step, samples);
            readNext();
        });
}

int SampleModel::rowCount(const QModelIndex& parent) const {
    return parent.isValid() ? 0 : static_cast<int>(m_slots.size());
}

int SampleModel::columnCount(const QModelIndex& parent) const {
    return parent.isValid() ? 0 : static_cast<int>(m_steps.size());
}

QVariant SampleModel::data(const QModelIndex& index, int role) const {
    if (role == Qt::AccessibleTextRole)
        return tr("%1, at step %2").arg(promptOf(index.row()), QString::number(stepOf(index.column())));
    if (role != Qt::DecorationRole && role != Qt::DisplayRole && role != Qt::ToolTipRole)
        return {};
    const Sample sample = sampleAt(index.row(), index.column());
    if (role == Qt::DecorationRole)
        return sample.image;
    if (sample.scores == Scores())
        return {};
    return role == Qt::DisplayRole ? toQt(describeBriefly(sample.scores))
                                   : plainTooltip(toQt(describeFully(sample.scores)));
}

QVariant SampleModel::headerData(int section, Qt::Orientation orientation, int role) const {
    if (section < 0 || section >= (orientation == Qt::Horizontal ? columnCount() : rowCount()))
        return {};
    if (orientation == Qt::Horizontal)
        return role == Qt::DisplayRole ? QString("%L1").arg(stepOf(section)) : QVariant();
    if (role == SampleGridView::pinnedRole)
        return QVariant::fromValue(
            QList{referenceOf(section), startOf(section), targetOf(section)}.sliced(hasReferences() ? 0 : 1));
    if (role == Qt::ToolTipRole)
        return plainTooltip(promptOf(section));
    return role == Qt::DisplayRole ? promptOf(section) : QVariant();
}

} // namespace burnish
