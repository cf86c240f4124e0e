#include "app/commands.h"
#include "app/output.h"
#include "app/terminal.h"
#include "core/text.h"
#include "formats/json_file.h"
#include "runs/checkpoint_lookup.h"
#include "runs/weights_report.h"
#include "session/display_text.h"

#include <iostream>

namespace burnish {
namespace {

constexpr size_t bins = 20;

Json tensorAsJson(const TensorInfo& tensor, const TensorStats& stats) {
    return {{"name", tensor.name},
            {"file", tensor.file.filename().string()},
            {"shape", tensor.shape},
            {"type", tensor.type},
            {"min", stats.min},
            {"max", stats.max},
            {"mean", stats.mean},
            {"std", stats.deviation},
            {"norm", stats.norm},
            {"zeros", stats.zeros},
            {"non_finite", stats.nonFinite},
            {"histogram", stats.histogram}};
}

void printOverview(const char* kind, const fs::path& path, const FileReport& report) {
    Table table{{kind, path}};
    for (const auto& [name, value] : report.overview)
        table.push_back({name, value});
    printTable(table);
    std::cout << (report.tensors.empty() ? "" : "\n");
}

void printTensors(const std::vector<TensorInfo>& tensors, const std::vector<TensorStats>& stats) {
    Table table{{"Tensor", "Shape", "Type", "Mean", "Std", "Min", "Max", ""}};
    for (size_t index = 0; index < tensors.size(); ++index) {
        const TensorStats& each = stats[index];
        table.push_back({tensors[index].name, describeShape(tensors[index].shape), tensors[index].type,
                         formatShort(each.mean), formatShort(each.deviation), formatShort(each.min),
                         formatShort(each.max), each.nonFinite > 0 ? concat(each.nonFinite, " not finite") : ""});
    }
    printTable(table);
}

void printHistogram(const TensorStats& stats) {
    const int64_t tallest = std::max<int64_t>(1, std::ranges::max(stats.histogram));
    Table table{{"From", "Values", ""}};
    for (size_t bin = 0; bin < bins; ++bin)
        table.push_back({formatShort(std::lerp(stats.min, stats.max, static_cast<double>(bin) / bins)),
                         toText(stats.histogram[bin]), std::string(50 * stats.histogram[bin] / tallest, '#')});
    printTable(table);
}

void requireNamed(const std::vector<TensorInfo>& tensors, const std::string& name, const fs::path& path) {
    std::vector<std::string> names;
    std::ranges::transform(tensors, std::back_inserter(names), &TensorInfo::name);
    if (std::ranges::count(names, name) > 0)
        return;
    const std::string guess = nearest(name, names);
    throw badInput(concat(path, " has no tensor `", name, "`."),
                   guess.empty() ? "Leave out --tensor to list them." : concat("Did you mean `", guess, "`?"));
}

// Reports on the weights, or on every tensor named `only` if that is given.
FileReport reportOnCheckpoint(const Checkpoint& checkpoint, const std::string& only) {
    FileReport report{overviewOf(checkpoint.manifest), listTensors(checkpoint.folder)};
    if (!only.empty())
        requireNamed(report.tensors, only, checkpoint.folder);
    std::erase_if(report.tensors, [&](const TensorInfo& tensor) {
        return only.empty() ? tensor.file.filename() != weightsName : tensor.name != only;
    });
    report.stats = readTensorStats(report.tensors, bins);
    report.problems = problemsOf(report.tensors, report.stats);
    return report;
}

FileReport reportOnFile(const fs::path& path, const std::string& only) {
    FileReport report = reportOn(path, bins, [](int64_t, int64_t) {});
    if (only.empty())
        return report;
    requireNamed(report.tensors, only, path);
    const auto index = std::ranges::find(report.tensors, only, &TensorInfo::name) - report.tensors.begin();
    return {report.overview, {report.tensors[index]}, {report.stats[index]}, report.problems};
}

} // namespace

int runInspect(const InspectArguments& arguments) {
    fs::path path = resolvePath(arguments.path);
    std::optional<Checkpoint> checkpoint;
    if (!isWeights(path))
        path = checkpoint.emplace(openCheckpoint(path, printNotice)).folder;
    const FileReport report =
        checkpoint ? reportOnCheckpoint(*checkpoint, arguments.tensor) : reportOnFile(path, arguments.tensor);

    if (arguments.json) {
        Json json{{"path", path.string()}};
        if (checkpoint)
            json.update({{"step", checkpoint->manifest.step}, {"manifest", readJsonObject(path / manifestName)}});
        json["problems"] = report.problems;
        json["tensors"] = Json::array();
        std::ranges::transform(report.tensors, report.stats, std::back_inserter(json["tensors"]), tensorAsJson);
        printJson(json);
    } else if (arguments.tensor.empty()) {
        printOverview(checkpoint ? "Checkpoint" : "File", path, report);
        if (!report.tensors.empty())
            printTensors(report.tensors, report.stats);
        for (const std::string& problem : report.problems) // Last, so that they stay on screen.
            std::cout << '\n' << problem << '\n';
    } else {
        for (size_t index = 0; index < report.tensors.size(); ++index) {
            std::cout << (index > 0 ? "\n" : "") << report.tensors[index].file.string() << '\n';
            printTensors({report.tensors[index]}, {report.stats[index]});
            printHistogram(report.stats[index]);
        }
    }
    return 0;
}

} // namespace burnish
