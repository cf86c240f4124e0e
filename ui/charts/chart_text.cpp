#include "ui/charts/chart_text.h"

#include "core/text.h"
#include "ui/qt_conversions.h"

#include <cmath>

namespace burnish {

ChartText ChartText::of(Metric metric, bool holdsOut) {
    const QString noSteps = tr("No steps yet");
    const QString noTargets = tr("No sample has been scored yet");
    const QString noLikeness = tr("Scored only with DINOv2: see Likeness in the settings");
    switch (metric) {
    case Metric::ValLoss:
        if (holdsOut)
            return {tr("Validation loss"), tr("On the held-out images. The ring is its lowest."), tr("Not measured")};
        return {tr("Fixed-noise loss"),
                tr("The same training images and noise each time. It falls with memorising too."), tr("Not measured")};
    case Metric::LearningRate:
        return {tr("Learning rate"), tr("Of each group of layers."), noSteps};
    case Metric::GradientNorm:
        return {tr("Gradient norm"), tr("Before clipping. A lasting rise means trouble."), noSteps};
    case Metric::UpdateRatio:
        return {tr("Update ratio"), tr("The norm of a step's update, over the norm of the group's weights."), noSteps};
    case Metric::Psnr:
        return {tr("Samples: PSNR"), tr("Samples against their targets, in dB. Higher is closer."), noTargets};
    case Metric::Ssim:
        return {tr("Samples: SSIM"), tr("Structural similarity. 1 is the same image."), noTargets};
    case Metric::Lpips:
        return {tr("Samples: LPIPS"), tr("Lower looks closer."), tr("Scored only if LPIPS is on in the settings")};
    case Metric::Likeness:
        return {
            tr("Samples: likeness"),
            tr("The mean cosine to the training images. Higher is more like them. The ring is the recommended step."),
            noLikeness};
    case Metric::Nearness:
        return {tr("Samples: nearness"),
                tr("The cosine to the nearest training image. A sample above the limit is a copy of it."), noLikeness};
    default:
        return {tr("Loss"),
                tr("A smoothed line over each step's own. With held-out images, a ring marks the lowest validation "
                   "loss."),
                noSteps};
    }
}

QString describeCursor(const RunChartsModel& chartState) {
    const bool byTime = chartState.settings().byTime;
    const auto formatX = [&](double x) {
        return byTime ? toQt(formatDuration(x)) : QString("%L1").arg(std::llround(x));
    };
    QString text = formatX(*chartState.cursor());
    if (chartState.reference())
        text = ChartText::tr("%1 to %2").arg(formatX(*chartState.reference()), text);
    return byTime ? text : ChartText::tr("Step %1").arg(text);
}

QString describe(const ChartReading& reading) {
    if (!reading.index)
        return "–";
    QString text = toQt(formatShort(reading.line.values()[*reading.index]));
    if (reading.change)
        text += QString(" (%1%2)").arg(*reading.change < 0 ? "−" : "+", toQt(formatShort(std::abs(*reading.change))));
    return text;
}

QString describe(const Mark& mark) {
    if (mark.kind == Mark::Kind::Finding)
        return ChartText::tr("At step %L1. %2").arg(mark.step).arg(mark.finding);
    return (mark.kind == Mark::Kind::Samples ? ChartText::tr("Samples of step %L1")
                                             : ChartText::tr("Checkpoint of step %L1"))
        .arg(mark.step);
}

} // namespace burnish
