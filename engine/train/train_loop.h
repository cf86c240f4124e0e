#pragma once

#include "train/eta_estimator.h"
#include "train/memory/memory_recovery.h"
#include "train/non_finite.h"
#include "train/sample_generator.h"
#include "train/validator.h"

namespace burnish {

// Steps, validates, saves and generates samples, and obeys the user's commands between steps.
class TrainLoop {
public:
    // The run's folder must have been readied with begin().
    TrainLoop(const RunPlan& plan, const LoadedModel& model, TrainState start, DataLoader& loader,
              const Validator& validator, WorkerGroup& workers, OpenedRun& run, bool interactive, Channel& channel);
    ~TrainLoop() { m_channel.setRelay({}); }
    TrainLoop(const TrainLoop&) = delete;
    TrainLoop& operator=(const TrainLoop&) = delete;

    // Posts RunStarted with `summary` first. On a stop or a failure, it saves what can be saved.
    RunEnded trainTo(int64_t lastStep, const std::string& summary);

private:
    StepMetrics step();
    void validateAndLog(StepMetrics metrics);
    void saveIfDue();
    void sampleIfDue();
    double generateSamples(); // Returns the seconds spent.
    RunEnded finish();

    void validate();
    void log(const StepMetrics& metrics);
    void checkEarlyStopping() { m_stalledSince = m_validator.stalledSince(m_folder.metrics().steps()); }
    bool isFinished() const { return m_progress.step == m_plan.schedule.totalSteps || m_stalledSince; }
    bool isNewBest() const;
    void requireWeightsChanged() const;

    bool hasUnsavedSteps() const { return m_checkpointer.hasUnsavedSteps(m_progress.step); }
    void save(Checkpointer::Mode mode);
    void saveUnsavedSteps();
    void saveAfterFailure(const Error& error);
    bool areWeightsHealthy();

    std::optional<Command> pollRunLock(bool paused);
    void pollCommands();
    void saveOnCommand();
    void sampleOnCommand();
    void addPrompt(const std::string& prompt);

    const RunPlan& m_plan;
    const Family& m_model;
    DataLoader& m_loader;
    const Validator& m_validator;
    WorkerGroup& m_workers;
    LockedRun& m_folder;
    Channel& m_channel;

    TrainProgress m_progress;
    TrainStep m_trainStep; // It holds the rest of the TrainState.
    SampleGenerator m_samples;
    Checkpointer m_checkpointer;
    MemoryRecovery m_recovery;
    EtaEstimator m_eta;
    SkippedStepLimit m_skippedSteps;

    int64_t m_lastStep = 0;
    std::optional<int64_t> m_stalledSince; // The step of the last improvement, once early stopping has fired.
    std::string m_lastFault;
    bool m_isRescuing = false; // The folder has been deleted, and a save is on its way.
};

} // namespace burnish
