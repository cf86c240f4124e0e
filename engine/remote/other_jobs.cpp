#include "remote/other_jobs.h"

#include "remote/mirror_link.h"

namespace burnish {

// A mirror that is missing may only have been moved, so its job is left to end by itself.
std::vector<std::string> stopStaleJobs(Connection& connection) {
    std::vector<std::string> names;
    for (const UnsyncedJob& job : connection.call(ListUnsyncedJobs())) {
        const RunFolder mirror{job.owner.mirror};
        const std::optional<MirrorLink> link = pendingLink(mirror);
        const bool isAwaited = job.owner.client != clientId() || (link && link->id == job.id);
        if (isAwaited || (job.isAlive && !mirror.exists())) {
            names.push_back(mirror.name());
        } else if (job.isAlive) {
            connection.call(PollJob{.id = job.id, .eventBytes = UINT64_MAX, .commands = {Request::Stop}});
            connection.call(ReleaseJob{job.id});
        }
    }
    return names;
}

} // namespace burnish
