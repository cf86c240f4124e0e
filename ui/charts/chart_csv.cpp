#include "ui/charts/chart_csv.h"

#include "core/text.h"
#include "ui/charts/chart_text.h"
#include "ui/qt_conversions.h"

#include <cmath>

namespace burnish {

std::string csvText(const QString& text) {
    static const QRegularExpression risky(
        R"(^(\P{L}|true$|false$|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\p{L}*\W*\d+$))",
        QRegularExpression::CaseInsensitiveOption);
    return concat("\"", text.contains(risky) ? "'" : "", QString(text).replace('"', "\"\"").toStdString(), "\"");
}

std::function<std::string()> csvOf(const RunChartsModel& chartState, Metric metric) {
    struct Series {
        std::string names;
        Curve curve;
        Curve clock;
    };
    std::vector<Series> all;
    for (const ChartLine& line : chartState.lines(metric)) {
        const auto add = [&](const QString& name, const Curve& curve) {
            all.push_back({concat(csvText(toQt(chartState.nameOf(line.run->folder))), ",", csvText(name), ",",
                                  csvText(curve.name())),
                           curve, line.run->clock()});
        };
        if (metric != Metric::Loss || line.isSparse) {
            add(ChartText::of(metric == Metric::Loss ? Metric::ValLoss : metric, line.run->holdsOut()).title,
                *line.curve);
            continue;
        }
        add(ChartText::of(metric).title, line.run->curves(metric).front());
        if (chartState.settings().normalisesLossByTimestep)
            add(RunChartsModel::tr("Loss, timesteps evened out"), *line.curve);
    }
    return [all = std::make_shared<std::vector<Series>>(std::move(all))] {
        std::string csv = "run,measure,group,step,seconds,value\n";
        for (const auto& [names, curve, clock] : *all) {
            const auto write = [&](double step, double value) {
                csv += concat(names, ",", std::llround(step), ",", formatFixed(clock.values()[clock.nearest(step)], 3),
                              ",", value, "\n");
            };
            auto fault = curve.nonFiniteSteps().begin();
            for (size_t index = 0; index < curve.steps().size(); ++index) {
                for (; fault != curve.nonFiniteSteps().end() && *fault < curve.steps()[index]; ++fault)
                    write(*fault, NAN);
                write(curve.steps()[index], curve.values()[index]);
            }
            for (; fault != curve.nonFiniteSteps().end(); ++fault)
                write(*fault, NAN);
        }
        return csv;
    };
}

} // namespace burnish
