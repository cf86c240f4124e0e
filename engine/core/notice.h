#pragma once

#include "core/error.h"

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

// What the user should know, but does not stop the work. notice.cpp words all of it.
namespace burnish {

class Notice;

namespace notices {

// Every path in a notice is one of these. A FolderDescriptor's private path becomes the real one at once, since the
// descriptor may be closed by the time that another thread describes the notice.
struct Path {
    Path(const std::filesystem::path& path = {});
    std::string real;
};

// A line of a dataset scan's report, or of what `burnish inspect` lists as skipped in a file.
struct ReportLine {
    std::string text;
};

enum class Task : std::uint8_t {
    Prune,
    Pin,
    StoreMemoryPlan,
    AddPrompt,
    LoadLpips,
    ScoreLikeness,
    AutoExport,
    SaveAfterFailure
};
struct TaskFailed {
    Task task;
    Error error;
    int64_t step = 0;
};

enum class Ineffective : std::uint8_t {
    ClipSkip,
    ZeroTerminalSnr,
    TrainingGuidance,
    PreviewNegative,
    HoldOut,
    OffloadOnCpu,
    QuantisedBase,
    EightBitMatmul,
    Prompt,
    NegativePrompt
};
struct SettingHasNoEffect {
    Ineffective setting;
    std::string family;
};

// Models and weight files.
struct DownloadStarting {
    std::string model;
    std::string licence; // Empty if it states none.
    uint64_t bytes = 0;
    std::string terms; // What the licence forbids, if that is known.
};
struct CaptionerChosen {
    std::string model;
    bool isOnCpu = false;
};
struct CaptionJobResumed {
    int64_t done = 0;
};
struct CaptionKept {
    Path file;
};
struct ImagesLeaveMachine {
    std::string host;
    int64_t images = 0;
};
struct ImageNotCaptioned {
    Path image;
    Error error;
};
struct PredictionOverruled {
    Path config;
    std::string stated;
};
struct PredictionMeasured {
    std::string model;
    bool isVelocity = false;
};
struct TensorsUnused {
    Path file;
    int64_t count = 0;
    std::string first;
    bool isOfBase = false;
};
enum class BaseCheck : std::uint8_t { Checkpoint, WeightsOnly, Diff, DiffSides };
struct BaseDiffers {
    BaseCheck check;
    std::string component;
    Path checkpoint;
};
struct EmbeddingMissing {
    std::string token;
    Path file;
    Path expected;
};
struct EmaIncomplete {
    Path file;
    int64_t covered = 0;
    int64_t tensors = 0;
};
struct AlphaAssumed {
    Path file;
};
struct AdapterAllZeros {
    Path file;
};
struct AdapterShallower {
    Path file;
    int64_t blocks = 0;
    int64_t modelBlocks = 0;
};
struct AdaptersMadeWhole {
    Path file;
    int64_t count = 0;
    std::string first;
    uint64_t bytes = 0;
};
struct EmbeddingTableUnchanged {
    Path file;
    std::string table;
};
struct OtherVaeIgnored {
    Path file;
};
struct TrainingAdapterMissing {
    bool isDistilled = true;
};

// Imports.
enum class ImportCaveat : std::uint8_t { ScheduleUnknown, GroupsDiffer, CoupledWeightDecay };
struct OptimizerFileIgnored {
    Path file;
};
enum class MomentsFlaw : std::uint8_t { Absent, Ambiguous, NotFinite, OrderUnverified };
struct MomentsDropped {
    MomentsFlaw flaw;
    std::string subject; // A tensor's name, or SavedOptimizer::ambiguity.
};
struct TriggerFound {
    std::string trigger;
};

// Exports.
enum class ExportCaveat : std::uint8_t { OtherExtension, DoraAlongOutputs, DoraAlongInputs, TextProjectionAdapted };
enum class Reader : std::uint8_t { Burnish, Diffusers, Comfy, ComfyAndA1111 };
struct ClipSkipNeeded {
    int64_t skip = 1;
    Reader reader = Reader::Burnish;
    int64_t theirs = 0; // As diffusers or ComfyUI counts it.
};
struct VPredictionNeeded {
    bool isForDiffusers = false;
    bool hasZeroTerminalSnr = false;
};
struct PaddingDiffers {
    int64_t tokens = 0;
};
struct DoraExportedAsLora {
    double keptShare = 0;
};
struct EmbeddingWritten {
    std::string token;
    Path file;
};
struct AutoExportHint {
    std::shared_ptr<const Notice> hint;
};

// Sampling.
struct PromptTruncated {
    int64_t maxTokens = 0;
};
struct DecodedInTiles {};
struct NoReferenceGiven {};

// A run's plan.
enum class PlanCaveat : std::uint8_t { LrMeantForProdigy, PatienceWithoutHoldOut, PromptsLackTrigger };
enum class ImageFlaw : std::uint8_t { Uncaptioned, Upscaled, HeldOutAfterTraining };
struct ImagesFlawed {
    ImageFlaw flaw;
    int64_t count = 0;
};
struct CaptionsTruncated {
    int64_t count = 0;
    int64_t maxTokens = 0;
    std::string firstImage;
};
struct GroupJoinsTooLate {
    std::string group;
};
struct DecayNotNeeded {
    std::string optimizer;
};
struct WarmupTooLong {
    int64_t steps = 0;
};
struct LayersUnreached {
    int64_t count = 0;
    std::string group;
    std::string first;
    bool hasClipSkip = false;

    std::string remedy() const;
};
struct RankLowered {
    double keptShare = 0;
};
struct NumericsChanged {
    std::string key;
    std::string before;
    std::string after;
};
enum class FastPath : std::uint8_t { FusedKernels, Graphs, EightBitMatmuls };
struct FastPathFailed {
    FastPath path;
    std::string cause; // A clause.
};
struct LayersLeftPlain {
    int64_t count = 0;
    int64_t layers = 0;
    std::string first;
};

// Memory and disk. `savings` is the line of the plan's summary that lists them.
struct NoExactPlanFits {
    uint64_t availableBytes = 0;
    std::string savings;
};
struct EightBitMatmulsTaken {
    std::string savings;
};
struct MatmulEmulated {};
struct LeanerPlanTaken {
    std::string savings;
};
struct OverMemoryBudget {
    uint64_t peakBytes = 0;
};
struct DiskMayFill {
    uint64_t neededBytes = 0;
    uint64_t freeBytes = 0;
};
struct CachingStopped {
    bool unloadsEncoders = false;
    uint64_t capBytes = 0;
    std::optional<Error> error; // Without one, the cache has reached its cap.
};

// A run in progress.
enum class Restart : std::uint8_t { NoCheckpoint, OtherDataOrder, OutOfMemory };
enum class CommandOutcome : std::uint8_t { NothingToSave, OnlyPinned, NoPrompts, AlreadySampled };
struct CommandRedundant {
    CommandOutcome outcome;
    int64_t step = 0;
};
struct DamagedCheckpointSkipped {
    int64_t step = 0;
    Error error;
};
struct CheckpointMovedAside {
    Path folder;
    bool isDamaged = false;
};
struct RunFolderDeleted {
    Path folder;
    int64_t step = 0;
};
struct MetricsLost {
    Path file;
    int64_t steps = 0;
};
struct RegularisationImagesGenerated {
    int64_t count = 0;
    Path folder;
};
struct StepSkipped {
    int64_t step = 0;
    std::string fault; // As metrics.jsonl stores it.
};
struct SamplesFailed {
    int64_t step = 0;
    std::string stage;
    Error error;
};
struct StoppedEarly {
    int64_t step = 0;
    int64_t totalSteps = 0;
    int64_t stalledSince = 0;
    std::string metric;
};
struct SavingBeforeFailure {
    int64_t step = 0;
    Error error;
};
struct DivergedStepNotSaved {
    int64_t step = 0;
};

// Several workers.
struct WorkersIdle {
    int64_t batchSize = 0;
    int64_t workers = 0;
};
struct WorkerWaiting {
    int rank = 0;
    std::string awaited;
};
struct WorkerStopped {
    std::string worker;
};
struct WorkerNumericsDiffer {
    std::string worker;
};

// A run on another machine.
struct Relayed { // As that machine has worded it.
    std::string text;
    bool isWarning = false;
};
struct ConnectionLost {
    Error error;
};
struct Reconnected {
    std::string machine;
};
struct LeftOnMachine {
    Error error; // Why it could not be stopped and fetched.
};
struct CheckpointOnMachine {
    std::string machine;
    int64_t step = 0;
};
struct CheckpointNotFetched {
    int64_t step = 0;
    Error error;
};
struct InputsSent {
    std::string machine;
    int64_t images = 0;
    int64_t of = 0;
};
struct EverythingHome {
    std::string machine;
    std::vector<std::string> otherRuns; // That still train or wait there, or that are not home.
    bool hasRun = true;                 // False if it ended before its first step.
};

using Any = std::variant<
    ReportLine, TaskFailed, SettingHasNoEffect, DownloadStarting, CaptionerChosen, CaptionJobResumed, CaptionKept,
    ImagesLeaveMachine, ImageNotCaptioned, PredictionOverruled, PredictionMeasured, TensorsUnused, BaseDiffers,
    EmbeddingMissing, EmaIncomplete, AlphaAssumed, AdapterAllZeros, AdapterShallower, AdaptersMadeWhole,
    EmbeddingTableUnchanged, OtherVaeIgnored, TrainingAdapterMissing, ImportCaveat, OptimizerFileIgnored,
    MomentsDropped, TriggerFound, ExportCaveat, ClipSkipNeeded, VPredictionNeeded, PaddingDiffers, DoraExportedAsLora,
    EmbeddingWritten, AutoExportHint, PromptTruncated, DecodedInTiles, NoReferenceGiven, PlanCaveat, ImagesFlawed,
    CaptionsTruncated, GroupJoinsTooLate, DecayNotNeeded, WarmupTooLong, LayersUnreached, RankLowered, NumericsChanged,
    FastPathFailed, LayersLeftPlain, NoExactPlanFits, EightBitMatmulsTaken, MatmulEmulated, LeanerPlanTaken,
    OverMemoryBudget, DiskMayFill, CachingStopped, Restart, CommandRedundant, DamagedCheckpointSkipped,
    CheckpointMovedAside, RunFolderDeleted, MetricsLost, RegularisationImagesGenerated, StepSkipped, SamplesFailed,
    StoppedEarly, SavingBeforeFailure, DivergedStepNotSaved, WorkersIdle, WorkerWaiting, WorkerStopped,
    WorkerNumericsDiffer, Relayed, ConnectionLost, Reconnected, LeftOnMachine, CheckpointOnMachine,
    CheckpointNotFetched, InputsSent, EverythingHome>;

template <class Kind, class Variant>
inline constexpr bool isAlternative = false;
template <class Kind, class... Kinds>
inline constexpr bool isAlternative<Kind, std::variant<Kinds...>> = (std::is_same_v<Kind, Kinds> || ...);

} // namespace notices

// Any one of them. It is held by pointer, so that code which only passes it on never instantiates the variant.
class Notice {
public:
    template <class Kind>
        requires notices::isAlternative<Kind, notices::Any>
    Notice(Kind kind) : m_value(std::make_shared<notices::Any>(std::in_place_type<Kind>, std::move(kind))) {}

    const notices::Any& value() const { return *m_value; }

private:
    std::shared_ptr<const notices::Any> m_value;
};

using Notify = std::function<void(const Notice&)>;

// False for one that only reports work done.
bool isWarning(const Notice& notice);
// Whole sentences.
std::string describe(const Notice& notice);
std::string describe(const std::vector<Notice>& all);

} // namespace burnish
