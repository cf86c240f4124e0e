#include "app/commands.h"

#include "app/output.h"
#include "app/progress.h"

namespace burnish {

int runDerive(const DeriveArguments& arguments) {
    return runWithProgress([&](const Notify& notify, const StageProgress& onProgress) {
        const Derived derived = derive(arguments.request, notify, onProgress);
        if (arguments.json)
            printJson({{"path", resolvePath(arguments.request.out).string()},
                       {"kept", derived.kept},
                       {"least_kept", derived.leastKept},
                       {"least_kept_layer", derived.leastKeptLayer}});
        return derived.words;
    });
}

} // namespace burnish
