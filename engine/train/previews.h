#pragma once

#include "runs/run_folder.h"
#include "sample/sampler.h"
#include "train/preparation.h"

namespace burnish {

// The same prompts with the same seeds, drawn again and again, so that only training changes the pictures.
class Previews {
public:
    // Picks captions from across the dataset, and writes their targets into the run.
    Previews(const PreparedRun& run, RunFolder folder);

    const std::vector<PreviewSlot>& list() const { return m_slots; }
    bool areDueAt(int64_t step) const;
    int64_t roundsBetween(int64_t step, int64_t lastStep) const; // After the first, and up to the second.
    // A preview that fails is reported, and the run goes on. Returns the seconds spent, less any pause.
    double draw(int64_t step, Channel& channel) const;

private:
    SampleSettings settingsOf(size_t slot) const;

    const PreparedRun* m_run;
    RunFolder m_folder;
    std::vector<PreviewSlot> m_slots;
};

} // namespace burnish
