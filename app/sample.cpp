#include "app/commands.h"
#include "app/terminal.h"
#include "core/text.h"

namespace burnish {

int runSample(const SampleRequest& request) {
    Terminal terminal;
    sampleToFile(request, [&](const Event& event) { terminal.show(event); });
    terminal.print(concat("Wrote ", request.out, "."));
    return 0;
}

} // namespace burnish
