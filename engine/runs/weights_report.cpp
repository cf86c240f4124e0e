#include "runs/weights_report.h"

#include "core/text.h"
#include "models/files/adapter_key.h"
#include "models/files/weights_source.h"
#include "models/model_location.h"

namespace burnish {
namespace {

std::string describeSize(const LazyTensors& tensors) {
    int64_t values = 0;
    for (const auto& [name, tensor] : tensors)
        values += tensor.values();
    return concat(counted(std::ssize(tensors), "tensor"), ", ", counted(values, "value"));
}

std::vector<std::pair<std::string, std::string>> overviewOf(const TensorFile& file) {
    std::vector<std::pair<std::string, std::string>> rows{{"Weights", describeSize(file.weights)}};
    if (!file.averages.empty())
        rows.emplace_back("EMA", describeSize(file.averages));
    if (file.optimizer)
        rows.emplace_back("Optimiser", concat("state for ", counted(file.optimizer->states, "parameter")));
    if (file.schedule)
        rows.emplace_back("Schedule", concat("at step ", file.schedule->stepsDone));
    if (file.scaler)
        rows.emplace_back("Loss scale", toText(file.scaler->scale));
    for (const auto& [title, key] : {std::pair{"Base model", "ss_sd_model_name"},
                                     {"Family", "modelspec.architecture"},
                                     {"Trigger", "modelspec.trigger_phrase"},
                                     {"Method", "ss_network_args"},
                                     {"Rank", "ss_network_dim"},
                                     {"Alpha", "ss_network_alpha"},
                                     {"Step", "ss_steps"},
                                     {"Step", "global_step"}})
        if (file.metadata.contains(key))
            rows.emplace_back(title, file.metadata.at(key).substr(0, 200));
    return rows;
}

void addEmaAndOptimizerProblems(const TensorFile& file, std::vector<std::string>& problems,
                                const std::function<void()>& onTensor) {
    const auto isFinite = [&](const LazyTensor& tensor) {
        onTensor();
        return statsOf(tensor, 1).nonFinite == 0;
    };
    if (const auto bad = std::ranges::find_if_not(file.averages, isFinite, &LazyTensors::value_type::second);
        bad != file.averages.end())
        problems.push_back(concat("The EMA of `", bad->first, "` is not finite. Use the live weights."));
    if (!file.optimizer)
        return;
    const SavedOptimizer& optimizer = *file.optimizer;
    if (optimizer.unmatchedStates > 0)
        problems.push_back(concat("The optimiser has state for ", counted(optimizer.states, "parameter"), ", of which ",
                                  optimizer.unmatchedStates,
                                  " fit no weight in the file. It may have trained other parameters "
                                  "than those that were saved. An import leaves it out."));
    else if (optimizer.states == 0)
        problems.emplace_back(
            "The optimiser has no state: it never made a step, or no parameter of it got a gradient.");
    else if (!optimizer.ambiguity.empty())
        problems.push_back(concat("An import leaves the optimiser's state out, because ", optimizer.ambiguity, "."));
    for (const auto& [name, moments] : optimizer.moments) {
        if (!isFinite(moments.mean) || !isFinite(moments.meanSquare)) {
            problems.push_back(
                concat("The optimiser's state for `", name, "` is not finite. An import leaves it all out."));
            break;
        }
    }
}

} // namespace

bool isWeights(const fs::path& path) {
    return isFile(path) || isWeightsFolder(path) || isModel(path);
}

std::vector<std::string> problemsOf(const std::vector<TensorInfo>& tensors, const std::vector<TensorStats>& stats) {
    std::vector<std::string> notFinite;
    std::vector<std::string> allZero;
    int64_t adapters = 0;
    for (size_t index = 0; index < tensors.size(); ++index) {
        const std::string& name = tensors[index].name;
        if (stats[index].nonFinite > 0)
            notFinite.push_back(name);
        adapters += isZeroInitAdapterKey(name) ? 1 : 0;
        if (isZeroInitAdapterKey(name) && stats[index].zeros == stats[index].values)
            allZero.push_back(name);
    }
    std::vector<std::string> problems;
    if (tensors.empty())
        problems.emplace_back(
            "The state dict is empty: no weight was saved. That happens when a script keeps only names "
            "that match nothing, or saves a model that holds no parameters. Fix that, and train again.");
    if (!notFinite.empty())
        problems.push_back(concat("There are values that are not finite in ", counted(std::ssize(notFinite), "tensor"),
                                  ", such as `", notFinite.front(),
                                  "`: training diverged. Use an earlier checkpoint, or a lower learning rate."));
    if (adapters > 0 && std::ssize(allZero) == adapters)
        problems.emplace_back(
            "The adapter is all zeros, as it was before training, so it changes nothing. Check that the "
            "optimiser was given its parameters, and that it was saved after a step.");
    else if (!allZero.empty())
        problems.push_back(concat("The adapter is all zeros in ", allZero.size(), " of ", counted(adapters, "layer"),
                                  ", such as `", allZero.front(), "`. No gradient reached those."));
    return problems;
}

FileReport reportOn(const fs::path& path, size_t bins, const std::function<void(int64_t, int64_t)>& onProgress) {
    const TensorFile file = openWeights(path);
    FileReport report{overviewOf(file), describeTensors(file.weights)};
    for (const TensorInfo& tensor : report.tensors) {
        onProgress(std::ssize(report.stats), std::ssize(report.tensors));
        report.stats.push_back(statsOf(file.weights.at(tensor.name), bins));
    }
    report.problems = problemsOf(report.tensors, report.stats);
    if (file.weights.empty() && (file.optimizer || !file.averages.empty() || !file.notes.empty()))
        report.problems.front() +=
            " But nothing is wrong if this file is meant to hold only optimiser state or an EMA, beside the weights.";
    addEmaAndOptimizerProblems(file, report.problems, [&] { onProgress(0, 0); });
    report.problems.insert(report.problems.end(), file.notes.begin(), file.notes.end());
    if (file.metadata.contains("ss_sd_model_name"))
        report.baseName = file.metadata.at("ss_sd_model_name");
    return report;
}

} // namespace burnish
