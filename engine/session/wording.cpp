#include "session/wording.h"

#include "core/text.h"

#include <algorithm>
#include <cmath>

namespace burnish {

std::string describe(const DeviceChosen& device) {
    return concat("Using ", device.name, ", because ", device.reason, ".");
}

std::string describe(const StageReached& stage) {
    return stage.total > 0 ? concat(stage.activity, ": ", stage.done + 1, " of ", stage.total) : stage.activity;
}

std::string describe(const CheckpointSaved& checkpoint) {
    return concat("Saved ", formatBytes(checkpoint.bytes), " in ", checkpoint.folder);
}

std::string describe(const RunEnded& ending) {
    if (ending.ending == Ending::Finished)
        return concat("Finished ", counted(ending.step, "step"));
    if (ending.ending == Ending::Unknown)
        return concat("Has reached step ", ending.step);
    return ending.step == 0 ? "Stopped before step 1" : concat("Stopped at step ", ending.step);
}

std::string describeSpeed(const Forecast& forecast) {
    const double seconds = forecast.secondsPerStep;
    return seconds < 1 ? formatFixed(1 / seconds, 1) + " steps/s" : formatFixed(seconds, 1) + " s/step";
}

std::string describeLoss(double loss) {
    return formatFixed(loss, static_cast<int>(std::clamp(2 - std::floor(std::log10(loss)), 0.0, 8.0)));
}

} // namespace burnish
