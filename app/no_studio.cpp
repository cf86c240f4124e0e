#include "app/commands.h"

namespace burnish {

// Takes the place of studio.cpp when BURNISH_WINDOW is off.
int runStudio(const std::vector<std::string>& /*paths*/, char* /*programName*/) {
    throw badInput("This build has no window.",
                   "Give a command, which needs no display (see --help), or build with -DBURNISH_WINDOW=ON.");
}

int runAskpass(const std::string& /*prompt*/, char* programName) {
    return runStudio({}, programName);
}

} // namespace burnish
