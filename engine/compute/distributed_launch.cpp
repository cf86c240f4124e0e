#include "compute/distributed_launch.h"

#include "core/error.h"
#include "core/os_resources.h"
#include "core/socket.h"
#include "core/text.h"

#include <charconv>

namespace burnish {
namespace {

constexpr int maxRanks = 4096;
constexpr const char* remedy = "Set RANK, WORLD_SIZE, MASTER_ADDR and MASTER_PORT, as torchrun does; or unset "
                               "WORLD_SIZE to train without a launcher.";

bool isSet(const char* name) {
    return !environmentVariable(name).empty();
}

std::string required(const char* name) {
    if (!isSet(name))
        throw badInput(concat("This process is one of several, but ", name, " is not set."), remedy);
    return environmentVariable(name);
}

int readInteger(const char* name, int minValue, int maxValue, std::optional<int> fallback = {}) {
    if (fallback && !isSet(name))
        return *fallback;
    const std::string text = required(name);
    const char* end = text.data() + text.size();
    int value = -1;
    if (std::from_chars(text.data(), end, value).ptr != end || value < minValue || value > maxValue)
        throw badInput(concat(name, " is `", text, "`, and must be a number from ", minValue, " to ", maxValue, "."),
                       remedy);
    return value;
}

Launch fromTorchrun() {
    Launch launch{.worldSize = readInteger("WORLD_SIZE", 1, maxRanks)};
    launch.rank = readInteger("RANK", 0, launch.worldSize - 1);
    launch.host = required("MASTER_ADDR");
    launch.port = static_cast<uint16_t>(readInteger("MASTER_PORT", 1, UINT16_MAX));
    const bool isSingleNode = isLoopback(launch.host);
    launch.localRank = readInteger("LOCAL_RANK", 0, launch.worldSize - 1, isSingleNode ? launch.rank : 0);
    launch.localWorldSize = readInteger("LOCAL_WORLD_SIZE", launch.localRank + 1, launch.worldSize,
                                        isSingleNode ? launch.worldSize : launch.localRank + 1);
    launch.hasStore = environmentVariable("TORCHELASTIC_USE_AGENT_STORE") == "True";
    launch.attempt = environmentVariable("TORCHELASTIC_RESTART_COUNT");
    return launch;
}

// The first of "gpu[03-05,09],login" is gpu03.
std::string firstHost(const std::string& list) {
    std::string host;
    for (size_t index = 0; index < list.size() && list[index] != ','; ++index) {
        if (list[index] != '[') {
            host += list[index];
            continue;
        }
        host += list.substr(index + 1, list.find_first_of(",-]", index) - index - 1);
        index = std::min(list.find(']', index), list.size());
    }
    return host;
}

// "4(x2),3" means four tasks on each of two machines, and three on the next.
int tasksOn(int machine, const std::string& list) {
    for (const std::string& entry : split(list, ',')) {
        int tasks = 1;
        int machines = 1;
        const char* end = entry.data() + entry.size();
        if (const char* rest = std::from_chars(entry.data(), end, tasks).ptr; end - rest > 2)
            std::from_chars(rest + 2, end, machines);
        machine -= machines;
        if (machine < 0)
            return tasks;
    }
    return 1;
}

Launch fromSlurm() {
    Launch launch{.worldSize = readInteger("SLURM_STEP_NUM_TASKS", 1, maxRanks)};
    launch.rank = readInteger("SLURM_PROCID", 0, launch.worldSize - 1);
    launch.localRank = readInteger("SLURM_LOCALID", 0, launch.worldSize - 1, 0);
    launch.localWorldSize = std::max(launch.localRank + 1, tasksOn(readInteger("SLURM_NODEID", 0, maxRanks, 0),
                                                                   environmentVariable("SLURM_STEP_TASKS_PER_NODE")));
    launch.host = isSet("MASTER_ADDR") ? required("MASTER_ADDR") : firstHost(required("SLURM_STEP_NODELIST"));
    const int defaultPort = 20'000 + readInteger("SLURM_JOB_ID", 0, INT32_MAX, 0) % 10'000; // Jobs may share a machine.
    launch.port = static_cast<uint16_t>(readInteger("MASTER_PORT", 1, UINT16_MAX, defaultPort));
    return launch;
}

} // namespace

std::optional<Launch> launchFromEnvironment() {
    // SLURM_NTASKS is also set in a batch script itself, where there is only one process.
    const bool isSlurm = isSet("SLURM_STEP_NUM_TASKS") && !isSet("RANK");
    if (readInteger(isSlurm ? "SLURM_STEP_NUM_TASKS" : "WORLD_SIZE", 1, maxRanks, 1) == 1)
        return std::nullopt;
    Launch launch = isSlurm ? fromSlurm() : fromTorchrun();
    if (launch.localWorldSize == launch.worldSize && !launch.hasStore)
        launch.host = Launch().host;
    return launch;
}

} // namespace burnish
