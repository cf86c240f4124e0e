#pragma once

#include "remote/machine.h"
#include "runs/run_lock.h"
#include "train/events.h"
#include "train/train_request.h"

// What a client and its agent on the host say to each other. wire.h turns it into bytes.
namespace burnish {

inline constexpr int protocolVersion = 1; // Raise it with any change here, or to a type that is sent.

// The agent's first message.
struct Hello {
    int protocol = 0;
    std::string version;
    std::string build;
};

// What a job logs. Steps, samples and checkpoints travel as files.
struct JobStarted {
    std::string summary;
};
struct SamplesChanged {};
struct StepSaved {
    int64_t step = 0; // Its exports are written too.
};
using JobEvent = std::variant<DeviceChosen, StageReached, notices::Relayed, ResumeChangesFound, JobStarted,
                              SamplesChanged, StepSaved, SaveFailed, RunPaused, RunContinued, RunEnded, RunFailed>;

struct JobRequest {
    std::vector<RecipeDraft::Layer> draft;
    std::vector<DatasetImage> images;
    Findings findings;
    std::string runName;
    fs::path from; // On the host, like TrainRequest::from.
    std::string devices;
    int64_t stopAt = 0;
    bool isNamedByFolder = false;
    bool weightsOnly = false;
    bool interactive = false;
    std::vector<std::string> slots; // The devices that it waits for and locks, or that it picks one of.
    bool picksSlot = false;
    bool isQueued = false; // It waits for its turn, and for a GPU that no other program uses.
};

struct HostCheckpoint {
    int64_t step = 0;
    bool isPinned = false;
    bool adaptersOnly = false;
};

struct JobStatus {
    bool exists = false;
    bool isAlive = false;
    std::vector<JobEvent> events;
    uint64_t eventBytes = 0;
    std::string metrics; // What has been appended.
    // The rest is filled only with events, at the first poll, or once the job has ended.
    bool hasRun = false;
    std::string recipe; // run.yaml and run.json
    std::string record;
    std::vector<HostCheckpoint> checkpoints;
    std::string lastLogLine;
};

struct HostDevices {
    std::vector<RemoteGpu> gpus;
    std::string reason;     // Why it has none to use, as a clause.
    uint64_t cudaBytes = 0; // Of the libraries that its GPUs still need.
};

struct JobOwner {
    std::string client;
    fs::path mirror;
};

struct UnsyncedJob {
    std::string id;
    JobOwner owner;
    bool isAlive = false;
};

struct Done {};

// The calls.
struct ListDevices {
    using Reply = HostDevices;
};
struct FetchCuda {
    using Reply = Done;
};
struct FindMissingImages {
    using Reply = std::vector<std::string>;
    std::vector<std::string> hashes;
};
// Makes the job's folders, and rewinds any run in them to that step.
struct PrepareJob {
    using Reply = Done;
    std::string id;
    std::string runName;
    std::string client;
    int64_t step = 0;
};
struct StartJob {
    using Reply = Done;
    std::string id;
    JobOwner owner;
    JobRequest request;
    std::string token; // It goes into the job's environment alone.
};
struct PollJob {
    using Reply = JobStatus;
    std::string id;
    std::string runName;
    uint64_t eventBytes = 0;
    std::optional<uint64_t> metricsBytes;
    std::vector<Command> commands;
    std::optional<int64_t> fetchedStep; // Its checkpoint is not pruned until the next poll.
};
// Stops those that are still waiting in the queue.
struct WithdrawJobs {
    using Reply = Done;
    std::vector<std::string> ids;
};
// Marks it as fetched.
struct ReleaseJob {
    using Reply = Done;
    std::string id;
};
struct ListUnsyncedJobs {
    using Reply = std::vector<UnsyncedJob>;
};
using Call = std::variant<ListDevices, FetchCuda, FindMissingImages, PrepareJob, StartJob, PollJob, WithdrawJobs,
                          ReleaseJob, ListUnsyncedJobs>;

} // namespace burnish
