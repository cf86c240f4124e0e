#include "runs/diff.h"

#include "app/commands.h"
#include "app/output.h"
#include "app/progress.h"
#include "app/terminal.h"
#include "core/text.h"
#include "session/display_text.h"

#include <iostream>

namespace burnish {
namespace {

constexpr size_t maxListed = 15;

Json toJson(const Diff& diff) {
    Json json{{"identical", diff.identical()},
              {"tensors", Json::array()},
              {"settings", Json::array()},
              {"unmoved", diff.unmovedLayers()}};
    for (const TensorChange& change : diff.tensors)
        json["tensors"].push_back({{"name", change.name},
                                   {"relative_change", change.relative()},
                                   {"distance", change.distance},
                                   {"of", change.ofAdapters ? "effect" : "weight"}});
    for (const SettingChange& change : diff.settings)
        json["settings"].push_back(
            {{"key", change.key}, {"a", Json::parse(change.before)}, {"b", Json::parse(change.after)}});
    return json;
}

void printReport(const DiffSides& sides, Diff diff) {
    const auto describeSide = [](const DiffSide& side) {
        if (!side.file.empty())
            return side.file.string();
        return side.checkpoint ? side.checkpoint->folder.string() : "the base, " + side.base.base;
    };
    printTable({{"A", describeSide(sides.a)}, {"B", describeSide(sides.b)}});
    std::cout << describe(diff) << '\n';

    Table settings{{"Setting", "A", "B"}};
    for (const SettingChange& change : diff.settings)
        settings.push_back({change.key, describeValue(change.before), describeValue(change.after)});
    printSection(settings);
    if (diff.identical())
        return;

    Table blocks{{"Block", "Change"}};
    for (const BlockChange& block : byBlock(diff.tensors))
        blocks.push_back({block.name, describeChange(block.relative)});
    printSection(blocks);

    Table unmoved{{"Layers that did not move"}};
    for (const std::string& layer : diff.unmovedLayers())
        unmoved.push_back({layer});

    std::ranges::sort(diff.tensors, std::greater(), &TensorChange::relative);
    Table tensors{{"Tensors that changed most", "Change"}};
    for (const TensorChange& change : diff.tensors)
        if (change.distance > 0)
            tensors.push_back({change.name, describeChange(change.relative())});
    printSection(tensors, maxListed);
    printSection(unmoved, maxListed);
}

} // namespace

int runDiff(const DiffArguments& arguments) {
    DiffSides sides = arguments.b.empty() ? openSides("", arguments.a, printNotice)
                                          : openSides(arguments.a, arguments.b, printNotice);
    if (!arguments.model.empty()) {
        sides.useBase(arguments.model);
        fetchWithProgress(sides.a.base);
    }
    const Diff diff = compare(sides, printNotice, [](int64_t, int64_t) {});
    if (arguments.json)
        printJson(toJson(diff));
    else
        printReport(sides, diff);
    return 0;
}

} // namespace burnish
