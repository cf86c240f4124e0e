#include "runs/metrics_line.h"

#include "core/text.h"

#include <cmath>
#include <nlohmann/json.hpp>

namespace burnish {
namespace {

using Json = nlohmann::ordered_json;

// To four digits, which keeps a line short.
double rounded(double value) {
    const double scale = std::pow(10, 3 - std::floor(std::log10(value)));
    return std::isnormal(scale) ? std::round(value * scale) / scale : value;
}

double numberOrNan(const Json& value) {
    return value.is_null() ? NAN : value.get<double>();
}

StepMetrics fromJson(const Json& line) {
    StepMetrics metrics{line.at("step"), numberOrNan(line.at("loss")), line.at("lr"), line.at("seconds"),
                        line.contains("skipped")};
    metrics.newData = line.contains("new_data");
    metrics.fault = line.value("fault", "");
    if (line.contains("communication_seconds"))
        metrics.communicationSeconds = line["communication_seconds"];
    if (line.contains("val_loss"))
        metrics.validation = {numberOrNan(line["val_loss"]), line.value("val_set", 0U)};
    const Json groups = line.value("groups", Json::object());
    for (const auto& [name, group] : groups.items()) {
        metrics.groups.push_back({name, numberOrNan(group.at("grad_norm")), numberOrNan(group.at("update_ratio"))});
        if (group.contains("lr"))
            metrics.groups.back().learningRate = numberOrNan(group["lr"]);
    }
    for (const Json& example : line.value("examples", Json::array()))
        metrics.examples.push_back({example.at(0), example.at(1), example.at(2)});
    return metrics;
}

} // namespace

std::string formatLine(const StepMetrics& metrics) {
    Json line{
        {"step", metrics.step}, {"loss", metrics.loss}, {"lr", metrics.learningRate}, {"seconds", metrics.seconds}};
    if (metrics.communicationSeconds)
        line["communication_seconds"] = rounded(*metrics.communicationSeconds);
    if (metrics.skipped)
        line["skipped"] = true;
    if (!metrics.fault.empty())
        line["fault"] = metrics.fault;
    if (metrics.newData)
        line["new_data"] = true;
    if (metrics.validation)
        line.update({{"val_loss", metrics.validation->loss}, {"val_set", metrics.validation->set}});
    for (const GroupMetrics& group : metrics.groups) {
        line["groups"][group.name] = {{"grad_norm", rounded(group.gradientNorm)},
                                      {"update_ratio", rounded(group.updateRatio)}};
        if (group.learningRate)
            line["groups"][group.name]["lr"] = rounded(*group.learningRate);
    }
    for (const ExampleMetrics& example : metrics.examples)
        line["examples"].push_back({example.image, rounded(example.timestep), rounded(example.error)});
    return compactJson(line);
}

std::optional<StepMetrics> parseLine(const std::string& text) {
    try {
        return fromJson(Json::parse(text));
    } catch (const Json::exception&) {
        return std::nullopt;
    }
}

std::string formatFirstLine(double valLoss) {
    return Json{{"step", 0}, {"val_loss", valLoss}}.dump();
}

std::optional<double> parseFirstLine(const std::string& text) {
    try {
        const Json line = Json::parse(text);
        return line.at("step") == 0 ? std::optional(numberOrNan(line.at("val_loss"))) : std::nullopt;
    } catch (const Json::exception&) {
        return std::nullopt;
    }
}

} // namespace burnish
