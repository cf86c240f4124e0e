#include "ui/charts/chart_csv.h"

#include "core/text.h"
#include "ui/charts/chart_words.h"
#include "ui/conversions.h"

#include <cmath>

namespace burnish {

std::string csvText(const QString& text) {
    static const QRegularExpression risky(
        R"(^(\P{L}|true$|false$|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\p{L}*\W*\d+$))",
        QRegularExpression::CaseInsensitiveOption);
    return concat("\"", text.contains(risky) ? "'" : "", QString(text).replace('"', "\"\"").toStdString(), "\"");
}

std::function<std::string()> csvOf(const ChartBoard& board, Measure measure) {
    struct Series {
        std::string names;
        Curve curve;
        Curve clock;
    };
    std::vector<Series> all;
    for (const ChartLine& line : board.lines(measure)) {
        const auto add = [&](const QString& name, const Curve& curve) {
            all.push_back(
                {concat(csvText(toQt(line.run->folder.filename())), ",", csvText(name), ",", csvText(curve.name())),
                 curve, line.run->clock()});
        };
        if (measure != Measure::Loss || line.isSparse) {
            add(ChartText::of(measure == Measure::Loss ? Measure::ValLoss : measure, line.run->holdsOut()).title,
                *line.curve);
            continue;
        }
        add(ChartText::of(measure).title, line.run->curves(measure).front());
        if (board.settings().evensTimesteps)
            add(ChartBoard::tr("Loss, timesteps evened out"), *line.curve);
    }
    return [all = std::make_shared<std::vector<Series>>(std::move(all))] {
        std::string csv = "run,measure,group,step,seconds,value\n";
        for (const auto& [names, curve, clock] : *all) {
            const auto write = [&](double step, double value) {
                csv += concat(names, ",", std::llround(step), ",", formatFixed(clock.values()[clock.nearest(step)], 3),
                              ",", value, "\n");
            };
            auto fault = curve.faults().begin();
            for (size_t place = 0; place < curve.steps().size(); ++place) {
                for (; fault != curve.faults().end() && *fault < curve.steps()[place]; ++fault)
                    write(*fault, NAN);
                write(curve.steps()[place], curve.values()[place]);
            }
            for (; fault != curve.faults().end(); ++fault)
                write(*fault, NAN);
        }
        return csv;
    };
}

} // namespace burnish
