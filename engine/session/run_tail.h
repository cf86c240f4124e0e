#pragma once

#include "train/channel.h"
#include "train/eta_estimator.h"

namespace burnish {

// Posts what a run's folder holds, and what is added to it, as the events of a trainer.
class RunTail {
public:
    // Posts RunStarted, and the newest samples. `run` must outlive it.
    RunTail(const RunFolder& run, Channel& channel, const std::string& summary = {});

    void postSteps();
    void postSamples(); // And added prompts.
    int64_t step() const { return m_step; }

private:
    void post(std::vector<SavedSample> samples);

    const RunFolder* m_run;
    Channel* m_channel;
    std::shared_ptr<const Dataset> m_dataset;
    EtaEstimator m_eta;
    int64_t m_totalSteps = 0;
    int64_t m_step = 0;
    uint64_t m_readBytes = 0;
    FileStamp m_recipeStamp;
    size_t m_prompts = 0;
    size_t m_slots = 0;
    int64_t m_sampleStep = 0;
    size_t m_nextSlot = 0;
};

// Fills all but `summary` and `sampleSlots`. Advances `readBytes` past the metrics that were read.
RunStarted readRunSoFar(const RunFolder& run, uint64_t& readBytes);

} // namespace burnish
