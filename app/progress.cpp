#include "app/progress.h"

#include "app/commands.h"
#include "app/terminal.h"
#include "core/signals.h"
#include "train/channel.h"

namespace burnish {

int runWithProgress(const std::function<std::string(const Notify&, const StageProgress&)>& work) {
    deferSignals();
    Terminal terminal;
    try {
        const std::string outcome = work([&](const Notice& notice) { terminal.show(NoticeGiven{notice}); },
                                         [&](const std::string& stage, int64_t done, int64_t total) {
                                             if (deferredSignal() != 0)
                                                 throw StopRequested();
                                             terminal.show(StageReached{stage, done, total});
                                         });
        if (!outcome.empty())
            terminal.print(outcome);
        return 0;
    } catch (const StopRequested&) {
        terminal.print("Stopped. Nothing was written.");
        return exitSignalBase + deferredSignal();
    }
}

void fetchWithProgress(const ModelSettings& model) {
    Terminal terminal;
    fetchMissing(model, printNotice, [&](const std::string& stage, int64_t done, int64_t total) {
        terminal.show(StageReached{stage, done, total});
    });
}

} // namespace burnish
