#pragma once

#include "runs/locked_run.h"
#include "sample/sampler.h"
#include "train/preparation.h"

namespace burnish {

// Those whose captions are drawn, from across the dataset.
std::vector<DatasetImage> previewedImages(const Dataset& dataset, const PreviewSettings& settings);
// An image is drawn in the shape that it was learnt in, unless `preview.size` says otherwise.
Size previewSize(const Recipe& recipe, const DatasetImage& image);
// That of the first image with this caption.
std::optional<Size> previewSize(const Recipe& recipe, const Dataset& dataset, const std::string& caption);
SampleSettings previewSettings(const Recipe& recipe, const std::string& prompt, size_t slot);

// The same prompts with the same seeds, drawn again and again, so that only training changes the images.
class Previews {
public:
    // Writes the targets into the run.
    Previews(const PreparedRun& run, LockedRun& held, EncodedPrompts encoded);

    const std::vector<PreviewSlot>& list() const { return m_slots; }
    void add(const std::string& prompt) { m_slots.push_back({prompt, std::nullopt}); }
    bool areDrawnAt(int64_t step) const { return step == m_step && m_drawn == m_slots.size(); }
    bool areDueAt(int64_t step) const;
    // Posts the newest that the run already has, and says whether those of `step` are among them.
    bool postSaved(int64_t step, Channel& channel) const;
    int64_t roundsBetween(int64_t step, int64_t lastStep) const; // After the first, and up to the second.
    // Those that the step still lacks. A preview that fails is reported and the run goes on, unless `makeRoom` allows
    // it another try. Returns the seconds spent, less any pause.
    double draw(int64_t step, Channel& channel, const std::function<bool(const Error&)>& makeRoom);

private:
    void keep(const Image& image, const SampleSettings& settings);

    const PreparedRun* m_run;
    LockedRun* m_held;
    EncodedPrompts m_encoded;
    std::vector<PreviewSlot> m_slots;

    // The latest round.
    int64_t m_step = -1;
    size_t m_drawn = 0;
    RoundScores m_scores;
};

} // namespace burnish
