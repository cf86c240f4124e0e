#pragma once

#include "runs/run_summaries.h"
#include "session/inference_session.h"
#include "ui/background_job.h"
#include "ui/delayed_call.h"

#include <QAbstractTableModel>
#include <QImage>

namespace burnish {

// An XY grid of one prompt and seed, generated for each checkpoint (a row) at each strength (a column).
class XyGridModel : public QAbstractTableModel {
    Q_OBJECT

public:
    XyGridModel();

    // The request's own checkpoint and strength are not used.
    void generate(SampleRequest request, std::vector<CheckpointSummary> checkpoints, std::vector<double> strengths);
    // False for a suggested dataset caption, which is kept out of saved images, since they may be shared.
    void setPromptIsOwn(bool isOwn) { m_isPromptOwn = isOwn; }
    void stop();
    // The model stays loaded between sheets, until this is called or an idle timeout passes.
    void releaseModel();

    bool isGenerating() const { return m_generating.isRunning(); }
    int generatedCount() const { return static_cast<int>(m_images.size()); }
    const std::optional<Error>& failure() const { return m_failure; }
    const CheckpointSummary& checkpointOf(int row) const { return m_checkpoints.at(row); }
    QImage imageAt(const QModelIndex& index) const; // With its settings as text. Null until it is generated.
    QString titleOf(const QModelIndex& index) const;
    // The whole grid, with its headings, on white.
    QImage asImage() const;

    int rowCount(const QModelIndex& parent = {}) const override;
    int columnCount(const QModelIndex& parent = {}) const override;
    QVariant data(const QModelIndex& index, int role) const override;
    QVariant headerData(int section, Qt::Orientation orientation, int role) const override;

signals:
    void changed();

private:
    struct SharedSession;

    void generateNext();

    SampleRequest m_request;
    bool m_isPromptOwn = false;
    std::vector<CheckpointSummary> m_checkpoints;
    std::vector<double> m_strengths;
    std::vector<QImage> m_images; // Row by row.
    std::optional<Error> m_failure;
    std::shared_ptr<SharedSession> m_session;
    BackgroundJob m_generating;
    DelayedCall m_idle{120'000, [this] { releaseModel(); }}; // Other programs, such as ComfyUI, need the VRAM.
};

// "0.5 0.75 1", with spaces or with commas and spaces between. Empty if that is not a few numbers from -4 to 4.
std::vector<double> parseStrengths(const QString& text);

} // namespace burnish
