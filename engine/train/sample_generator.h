#pragma once

#include "runs/locked_run.h"
#include "sample/sampler.h"
#include "sample/training_samples.h"
#include "train/likeness_scorer.h"
#include "train/loaded_model.h"

namespace burnish {

class MemoryRecovery;

// Generates a run's samples: the same prompts with the same seeds each time, so that only training changes them.
class SampleGenerator {
public:
    // Writes the target images into the run's folder.
    SampleGenerator(const RunPlan& plan, const LoadedModel& model, LockedRun& folder, EncodedPrompts encoded,
                    Channel& channel);

    const std::vector<SampleSlot>& slots() const { return m_slots; }
    void addPrompt(const std::string& prompt);
    bool isDoneAt(int64_t step) const { return step == m_step && m_nextSlot == m_slots.size(); }
    bool isDueAt(int64_t step) const;
    // Posts the newest samples that the run has on disk, and returns whether all those of `step` are among them.
    bool postSaved(int64_t step) const;
    int64_t roundsBetween(int64_t step, int64_t lastStep) const; // In (step, lastStep].
    // Generates those that the step still lacks. A failure is reported and the run goes on, unless `recovery` allows
    // another try. Returns the seconds spent, less any pause.
    double generate(int64_t step, MemoryRecovery& recovery);

private:
    void add(const TrainingSample& sample, std::vector<Image> references);
    void prepareLikeness();
    void scoreEarlierStep(int64_t step);
    void write(const Image& image, const SampleSettings& settings);

    const RunPlan& m_plan;
    const LoadedModel& m_model;
    LockedRun& m_folder;
    Channel& m_channel;
    EncodedPrompts m_encoded;
    std::vector<SampleSlot> m_slots;
    std::vector<TrainingSample> m_samples;       // By slot.
    std::vector<Image> m_addedPromptsReferences; // Read at the start, since the files may change during the run.
    LikenessScorer m_likeness;
    std::set<int64_t> m_unscoredSteps; // Sampled while DINOv2 was being downloaded.

    // The state of the latest round of samples.
    int64_t m_step = -1;
    size_t m_nextSlot = 0;
    StepScores m_scores;
};

} // namespace burnish
