#include "app/commands.h"
#include "app/output.h"
#include "app/terminal.h"
#include "core/text.h"
#include "formats/json_file.h"

#include "runs/checkpoint.h"
#include "runs/tensor_facts.h"
#include "session/wording.h"

#include <iostream>

namespace burnish {
namespace {

constexpr size_t bins = 20;

nlohmann::ordered_json toJson(const StoredTensor& tensor, const TensorFacts& facts) {
    return {{"name", tensor.name},
            {"file", tensor.file.filename().string()},
            {"shape", tensor.shape},
            {"type", tensor.type},
            {"min", facts.least},
            {"max", facts.most},
            {"mean", facts.mean},
            {"std", facts.deviation},
            {"norm", facts.norm},
            {"zeros", facts.zeros},
            {"non_finite", facts.nonFinite},
            {"histogram", facts.histogram}};
}

void printOverview(const Checkpoint& checkpoint) {
    Table table{{"Checkpoint", checkpoint.folder}};
    for (const auto& [name, value] : overviewOf(checkpoint.manifest))
        table.push_back({name, value});
    printTable(table);
    std::cout << '\n';
}

void printTensors(const std::vector<StoredTensor>& tensors, const std::vector<TensorFacts>& facts) {
    Table table{{"Tensor", "Shape", "Type", "Mean", "Std", "Min", "Max", ""}};
    for (size_t index = 0; index < tensors.size(); ++index) {
        const TensorFacts& each = facts[index];
        table.push_back({tensors[index].name, describeShape(tensors[index].shape), tensors[index].type,
                         formatShort(each.mean), formatShort(each.deviation), formatShort(each.least),
                         formatShort(each.most), each.nonFinite > 0 ? concat(each.nonFinite, " not finite") : ""});
    }
    printTable(table);
}

void printHistogram(const TensorFacts& facts) {
    const int64_t tallest = std::max<int64_t>(1, std::ranges::max(facts.histogram));
    Table table{{"From", "Values", ""}};
    for (size_t bin = 0; bin < bins; ++bin)
        table.push_back({formatShort(std::lerp(facts.least, facts.most, static_cast<double>(bin) / bins)),
                         toText(facts.histogram[bin]), std::string(50 * facts.histogram[bin] / tallest, '#')});
    printTable(table);
}

void keepNamed(std::vector<StoredTensor>& tensors, const std::string& name, const fs::path& path) {
    std::vector<std::string> names;
    std::ranges::transform(tensors, std::back_inserter(names), &StoredTensor::name);
    std::erase_if(tensors, [&](const StoredTensor& tensor) { return tensor.name != name; });
    if (!tensors.empty())
        return;
    const std::string guess = nearest(name, names);
    throw badInput(concat(path, " has no tensor `", name, "`."),
                   guess.empty() ? "Leave out --tensor to list them." : concat("Did you mean `", guess, "`?"));
}

} // namespace

int runInspect(const InspectArguments& arguments) {
    fs::path path = resolvePath(arguments.path);
    std::optional<Checkpoint> checkpoint;
    if (!isFile(path))
        path = checkpoint.emplace(openCheckpoint(path, printWarning)).folder;
    std::vector<StoredTensor> tensors = listTensors(path);
    if (!arguments.tensor.empty())
        keepNamed(tensors, arguments.tensor, path);
    else if (checkpoint)
        std::erase_if(tensors, [](const StoredTensor& tensor) { return tensor.file.filename() != weightsName; });
    const std::vector<TensorFacts> facts = examine(tensors, bins);

    if (arguments.json) {
        nlohmann::ordered_json json{{"path", path.string()}};
        if (checkpoint)
            json.update({{"step", checkpoint->manifest.step}, {"manifest", readJsonObject(path / manifestName)}});
        json["tensors"] = nlohmann::ordered_json::array();
        std::ranges::transform(tensors, facts, std::back_inserter(json["tensors"]), toJson);
        printJson(json);
    } else if (arguments.tensor.empty()) {
        if (checkpoint)
            printOverview(*checkpoint);
        printTensors(tensors, facts);
    } else {
        for (size_t index = 0; index < tensors.size(); ++index) {
            std::cout << (index > 0 ? "\n" : "") << tensors[index].file.string() << '\n';
            printTensors({tensors[index]}, {facts[index]});
            printHistogram(facts[index]);
        }
    }
    return 0;
}

} // namespace burnish
