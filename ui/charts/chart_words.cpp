#include "ui/charts/chart_words.h"

#include "core/text.h"
#include "ui/conversions.h"

#include <cmath>

namespace burnish {
namespace {

struct Words {
    Q_DECLARE_TR_FUNCTIONS(burnish::Words)

public:
    QString title;
    QString hint;
    QString absence;

    static Words of(Measure measure, bool holdsOut = false) {
        const QString noSteps = tr("No steps yet");
        const QString noTargets = tr("No sample has been scored yet");
        switch (measure) {
        case Measure::ValLoss:
            if (holdsOut)
                return {tr("Validation loss"), tr("On the held-out images. The ring is its lowest."),
                        tr("Not measured")};
            return {tr("Fixed-noise loss"),
                    tr("The same training images and noise each time. It falls with memorising too."),
                    tr("Not measured")};
        case Measure::Rate:
            return {tr("Learning rate"), tr("The largest of any group."), noSteps};
        case Measure::GradientNorm:
            return {tr("Gradient norm"), tr("Before clipping. A lasting rise means trouble."), noSteps};
        case Measure::UpdateRatio:
            return {tr("Update ratio"), tr("How far a step moves a group, for its size."), noSteps};
        case Measure::Psnr:
            return {tr("Samples: PSNR"), tr("Samples against their targets, in dB. Higher is closer."), noTargets};
        case Measure::Ssim:
            return {tr("Samples: SSIM"), tr("Likeness of structure. 1 is the same image."), noTargets};
        case Measure::Lpips:
            return {tr("Samples: LPIPS"), tr("Lower looks closer."), tr("Scored only with preview.lpips set to true")};
        default:
            return {tr("Loss"),
                    tr("A smoothed line over each step's own. With held-out images, a ring marks the lowest validation "
                       "loss."),
                    noSteps};
        }
    }
};

} // namespace

QString titleOf(Measure measure, const RunHistory& run) {
    return Words::of(measure, run.holdsOut()).title;
}

QString hintOf(Measure measure, const RunHistory& run) {
    return Words::of(measure, run.holdsOut()).hint;
}

QString absenceOf(Measure measure) {
    return Words::of(measure).absence;
}

QString describeCursor(const ChartBoard& board) {
    const bool byTime = board.settings().byTime;
    const auto place = [&](double x) { return byTime ? toQt(formatDuration(x)) : QString("%L1").arg(std::llround(x)); };
    QString words = place(*board.cursor());
    if (board.reference())
        words = Words::tr("%1 to %2").arg(place(*board.reference()), words);
    return byTime ? words : Words::tr("Step %1").arg(words);
}

QString describe(const ChartReading& reading) {
    if (!reading.place)
        return "–";
    QString words = toQt(formatShort(reading.line.values()[*reading.place]));
    if (reading.change)
        words += QString(" (%1%2)").arg(*reading.change < 0 ? "−" : "+", toQt(formatShort(std::abs(*reading.change))));
    return words;
}

QString describe(const Mark& mark) {
    if (mark.kind == Mark::Kind::Finding)
        return Words::tr("At step %L1. %2").arg(mark.step).arg(mark.finding);
    return (mark.kind == Mark::Kind::Samples ? Words::tr("Samples of step %L1") : Words::tr("Checkpoint of step %L1"))
        .arg(mark.step);
}

} // namespace burnish
