#pragma once

#include "ui/charts/run_charts_model.h"
#include "ui/run_controller.h"
#include "ui/train/sample_model.h"

namespace burnish {

// All that the Train page shows of one run, made from its events alone: live ones, or those replayed from its folder.
class RunViewModel : public QObject {
    Q_OBJECT

public:
    enum class Severity : std::uint8_t { Plain, Warning, Error };

    explicit RunViewModel(RunController& controller);

    const RunHistory& history() const { return m_history; }
    RunChartsModel& chartState() { return m_chartState; }
    SampleModel& samples() { return m_samples; }

    bool hasStarted() const { return !m_history.folder.empty(); }
    bool hasEnded() const { return m_history.isOver; }
    bool isOutOfReach() const; // It is on a machine that does not answer.
    bool isResumable() const;
    QString status() const; // "Training", "Stopped at step 40"
    const std::optional<EtaEstimate>& forecast() const { return m_forecast; }
    const std::optional<Error>& failure() const { return m_failure; }

    // Lists the checkpoints and samples on disk, which pruning changes.
    void listFolder();

signals:
    void aboutToClear();
    void cleared();
    void started(const std::vector<SampleSlot>& sampleSlots);
    void moved();
    void listed();
    void statusChanged();
    void progressChanged();
    void logged(const QString& line, Severity severity);
    void promptAdded(const SampleSlot& slot);
    void sampled(const SampleReady& sample);

private:
    void clear();
    void replay(std::span<const StepMetrics> steps);
    void apply(const DeviceChosen& device);
    void apply(const StageReached& stage);
    void apply(const NoticeGiven& given);
    void apply(const ResumeChangesFound& changes);
    void apply(const RunStarted& start);
    void apply(const StepFinished& step);
    void apply(const SampleReady& sample);
    void apply(const PromptAdded& added);
    void apply(const CheckpointSaved& checkpoint);
    void apply(const SaveFailed& failed);
    void apply(const RunMoved& move);
    void apply(const RunDetached& detached);
    void apply(const RunPaused&) {} // These two arrive as states.
    void apply(const RunContinued&) {}
    void apply(const RunEnded& ending);
    void apply(const RunFailed& failed);
    void setActivity(const QString& activity);
    void showTraining();
    void log(const std::string& line, Severity severity = Severity::Plain);

    RunController* m_controller;
    RunHistory m_history;
    RunChartsModel m_chartState{m_history};
    SampleModel m_samples;
    BackgroundJob m_listing;
    QString m_activity;
    QString m_machine; // Empty if it trains on this one.
    std::optional<EtaEstimate> m_forecast;
    std::optional<Error> m_failure;
};

} // namespace burnish
