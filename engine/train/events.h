#pragma once

#include "core/error.h"
#include "core/image.h"
#include "core/notice.h"
#include "recipe/recipe_diff.h"
#include "runs/samples.h"
#include "runs/step_metrics.h"

#include <optional>
#include <variant>

// What a trainer reports to the window or the terminal: plain values, never tensors or pointers into it.
namespace burnish {

struct DeviceChosen {
    std::string name;
    std::string reason;
};

// Work other than training steps. `total` is 0 when it cannot be counted.
struct StageReached {
    std::string activity;
    int64_t done = 0;
    int64_t total = 0;
};

struct NoticeGiven {
    Notice notice;
};

struct LearningRatePoint {
    int64_t step = 0;
    double rate = 0;
};

// A resume differs from its checkpoint. An interactive trainer waits for an answer before it changes anything.
struct ResumeChangesFound {
    int64_t step = 0;
    std::vector<SettingChange> settings;
    std::string dataEdits;                               // Empty when the images and captions are the same.
    std::vector<LearningRatePoint> plannedLearningRates; // Both are empty unless the curve changes after `step`.
    std::vector<LearningRatePoint> newLearningRates;
};

// One prompt of the samples, with the training image that it is the caption of, if any.
struct SampleSlot {
    std::string prompt;
    std::optional<Image> target;
    bool isOwn = false;            // The user wrote it.
    std::vector<Image> references; // The images that it edits.
};

struct RunStarted {
    fs::path folder;
    int64_t totalSteps = 0;
    std::string summary;
    std::vector<SampleSlot> sampleSlots;
    std::vector<StepMetrics> history; // The steps that the run has already made.
    std::string dataFingerprint;      // Empty for a run that is only followed.
    std::optional<double> firstValLoss;
    ScoreHistory scores;
    std::shared_ptr<const Dataset> dataset = std::make_shared<Dataset>();
};

struct EtaEstimate {
    double secondsPerStep = 0;
    double secondsLeft = 0;
};

struct StepFinished {
    StepMetrics metrics;
    std::optional<EtaEstimate> forecast; // Absent until there are enough steps to tell.
};

struct SampleReady {
    int64_t step = 0;
    size_t slot = 0;
    Image image;
    Scores scores;
    std::optional<Image> nearestImage;
};

inline SampleReady toEvent(SavedSample sample) {
    return {sample.step, sample.slot, std::move(sample.file.image), sample.scores, std::move(sample.nearestImage)};
}

// It takes the next sample slot.
struct PromptAdded {
    std::string prompt;
    std::vector<Image> references;
};

struct CheckpointSaved {
    int64_t step = 0;
    fs::path folder;
    uint64_t bytes = 0;
    bool changed = true; // False while no update has changed a weight.
};

// The state is kept in memory. Training waits for an answer if interactive, and otherwise for the next retry.
struct SaveFailed {
    int64_t step = 0;
    Error error;
};

struct RunMoved {
    fs::path folder;
};

// The run is on that machine now, and goes on there without its client. `folder` is its mirror.
struct RunDetached {
    fs::path folder;
    std::string machine;
};

struct RunPaused {};
struct RunContinued {}; // After a pause, or after a question that has been settled elsewhere.

enum class Ending : std::uint8_t {
    Finished,
    Stopped,
    Interrupted, // Of a run read from disk, whose trainer died.
};

// The last event is this or RunFailed.
struct RunEnded {
    int64_t step = 0;
    Ending ending = Ending::Stopped;
    bool byAnotherWorker = false; // Another worker received the signal to stop.
};

struct RunFailed {
    Error error;
};

using Event = std::variant<DeviceChosen, StageReached, NoticeGiven, ResumeChangesFound, RunStarted, StepFinished,
                           SampleReady, PromptAdded, CheckpointSaved, SaveFailed, RunMoved, RunDetached, RunPaused,
                           RunContinued, RunEnded, RunFailed>;

} // namespace burnish
