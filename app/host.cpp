#include "app/commands.h"
#include "remote/agent.h"

namespace burnish {

int runAgent(const HostArguments& arguments) {
    serveClient(arguments.folder);
    return 0;
}

int runHostJob(const HostArguments& arguments) {
    runJob(arguments.folder);
    return 0;
}

} // namespace burnish
