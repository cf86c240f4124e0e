#pragma once

#include "ui/background_job.h"
#include "ui/delayed_call.h"
#include "ui/playground/xy_grid.h"

#include <QAbstractTableModel>
#include <QImage>

namespace burnish {

// Generates an XyGrid, with a column for each checkpoint and a row for each variation. A grid that has only one of
// either is wrapped to fill the view, with a label under each image.
class XyGridModel : public QAbstractTableModel {
    Q_OBJECT

public:
    XyGridModel();

    void generate(XyGrid grid, QSize viewSize);
    void stop();
    void setRunNames(const std::function<QString(const fs::path& run)>& nameOf);
    // The model stays loaded between grids, until this is called or an idle timeout passes.
    void releaseModel();

    const XyGrid& grid() const { return m_grid; }
    bool isGenerating() const { return m_generating.isRunning(); }
    int generatedCount() const { return static_cast<int>(m_images.size()); }
    const std::optional<Error>& failure() const { return m_failure; }
    QImage imageAt(const QModelIndex& index) const; // To save, with its settings as text. Null until it is generated.
    QImage shownAt(const QModelIndex& index) const;
    QImage referenceAt(const QModelIndex& index) const; // The first that it edits. Null if there is none.
    // False for the spare cells at the end of a wrapped grid, which the next two do not take.
    bool isInGrid(const QModelIndex& index) const { return index.isValid() && numberOf(index) < m_grid.imageCount(); }
    const XyGrid::Checkpoint& checkpointOf(const QModelIndex& index) const;
    QString titleOf(const QModelIndex& index) const;
    // The whole grid, with its labels, on white.
    QImage asImage() const;

    int rowCount(const QModelIndex& parent = {}) const override;
    int columnCount(const QModelIndex& parent = {}) const override;
    QVariant data(const QModelIndex& index, int role) const override;
    QVariant headerData(int section, Qt::Orientation orientation, int role) const override;
    Qt::ItemFlags flags(const QModelIndex& index) const override;

signals:
    void changed();

private:
    struct SharedSession;

    bool isWrapped() const { return m_grid.checkpointCount() == 1 || m_grid.variationCount() == 1; }
    int numberOf(const QModelIndex& index) const; // In the order of generation: a checkpoint at a time.
    QString captionOf(int number, const QStringList& variationLabels) const;
    SampleRequest requestOf(int number) const {
        return m_grid.requestFor(number / m_grid.variationCount(), number % m_grid.variationCount());
    }
    void generateNext();

    XyGrid m_grid;
    int m_columns = 0;
    QStringList m_checkpointLabels;
    QStringList m_variationLabels;
    std::vector<QImage> m_images;
    std::vector<QImage> m_shown; // The same, on a checkerboard where they are transparent.
    std::map<fs::path, QImage> m_references;
    std::optional<Error> m_failure;
    std::shared_ptr<SharedSession> m_session;
    BackgroundJob m_generating;
    DelayedCall m_idle{120'000, [this] { releaseModel(); }}; // Other programs, such as ComfyUI, need the VRAM.
};

} // namespace burnish
