#pragma once

#include "compute/distributed_launch.h"
#include "data/kanji_example_dataset.h"
#include "interop/export.h"
#include "recipe/recipe_draft.h"
#include "remote/remote_run.h"
#include "session/caption_session.h"
#include "session/inference_session.h"
#include "session/merge_job.h"

#include <string>
#include <vector>

namespace CLI {
class App;
}

// One function for each command. Each returns the exit code, or throws.
namespace burnish {

inline constexpr int exitFailure = 1;
inline constexpr int exitBadInput = 2;

// For both `train` and `resume`.
struct TrainArguments {
    std::string source; // A recipe for `train`; a run or a checkpoint for `resume`.
    std::string model;
    std::vector<std::string> data;
    std::string out;
    std::vector<std::string> assignments;
    int64_t stopAt = 0;
    std::string device;
    bool weightsOnly = false;
    std::optional<std::string> host;
    std::string hostFolder;
    RemoteOptions remote; // Without its machine.
};

// For the hidden `agent` and `job` commands, which run on a machine that trains for another.
struct HostArguments {
    std::string folder;
};

// For the hidden `worker` command, which a multi-device run spawns.
struct WorkerArguments {
    int rank = 0;
    std::string devices;
    std::string store;
};

struct DataArguments {
    std::vector<std::string> paths;
    std::string model;
    std::string resolution;
    std::vector<std::string> assignments;
    std::string dump;
    bool json = false;
};

struct CaptionArguments {
    std::vector<std::string> paths;
    CaptionRequest request;
    std::optional<std::string> trigger;
    std::optional<CaptionLength> length;
    bool undo = false;
};

struct CheckpointsArguments {
    std::string run;
    std::vector<int64_t> pins;
    std::vector<int64_t> unpins;
    bool json = false;
};

struct HealthArguments {
    std::string run;
    bool json = false;
};

struct ScoreArguments {
    std::vector<std::string> images;
    std::vector<std::string> data;
    bool json = false;
};

struct InspectArguments {
    std::string path;
    std::string tensor;
    bool json = false;
};

struct DiffArguments {
    std::string a;
    std::string b;
    std::string model;
    bool json = false;
};

struct ImportArguments {
    std::string source;
    std::string recipe;
    std::string averages;
    bool trustsOrder = false;
    std::string model;
    std::vector<std::string> data;
    std::vector<std::string> assignments;
    std::string out;
};

struct PlanArguments {
    TrainArguments training;
    std::optional<std::string> gpuMemory;
    bool json = false;
};

struct SweepArguments {
    TrainArguments training;
    int64_t steps = 60;
    bool json = false;
};

struct MergeArguments {
    MergeRequest request;
    bool json = false;
};

struct DoctorArguments {
    std::string devices;
    bool json = false;
};

struct NoArguments {};

struct DescribeArguments {
    const CLI::App* program = nullptr;
    std::string shell;
};

// Makes these the draft's images, and says what a dataset file among them loses.
void addDataArguments(RecipeDraft& draft, const std::vector<std::string>& paths);
// Applies --model and each --set to the draft.
void applyOptions(RecipeDraft& draft, const std::string& model, const std::vector<std::string>& assignments);
// The recipe draft for a new run.
RecipeDraft draftOf(const TrainArguments& arguments);
// Of datasets, or of one recipe.
RecipeDraft draftOfData(const std::vector<std::string>& paths);

int runStudio(const std::vector<std::string>& paths, char* programName);
int runTrain(const TrainArguments& arguments);
int runPlan(const PlanArguments& arguments);
int runResume(const TrainArguments& arguments);
int runAgent(const HostArguments& arguments);
int runHostJob(const HostArguments& arguments);
// As ssh's SSH_ASKPASS: asks in a dialog, and prints the answer.
int runAskpass(const std::string& prompt, char* programName);
int runWorker(const WorkerArguments& arguments);
[[noreturn]] void serveAsWorker(const Launch& launch, const std::string& devices);
int runSample(const SampleRequest& request);
int runData(const DataArguments& arguments);
int runCaption(const CaptionArguments& arguments);
int runCheckpoints(const CheckpointsArguments& arguments);
int runHealth(const HealthArguments& arguments);
int runScore(const ScoreArguments& arguments);
int runExample(const KanjiRequest& request);
int runInspect(const InspectArguments& arguments);
int runDiff(const DiffArguments& arguments);
int runExport(const ExportRequest& request);
int runImport(const ImportArguments& arguments);
int runSweep(const SweepArguments& arguments);
int runMerge(const MergeArguments& arguments);
int runDoctor(const DoctorArguments& arguments);
int runFetchCuda(const NoArguments&);
int runCompletions(const DescribeArguments& arguments);
int runManPage(const DescribeArguments& arguments);

} // namespace burnish
