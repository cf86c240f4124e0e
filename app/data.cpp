#include "app/commands.h"
#include "app/output.h"
#include "app/progress.h"
#include "app/terminal.h"
#include "core/text.h"
#include "data/augmentation.h"
#include "data/data_order.h"
#include "data/dataset_report.h"
#include "data/references.h"
#include "data/validation_split.h"
#include "session/dataset_preview.h"
#include "session/setup_queries.h"

#include <iostream>

namespace burnish {
namespace {

RecipeDraft draftFrom(const DataArguments& arguments) {
    RecipeDraft draft = draftOfData(arguments.paths);
    if (!arguments.resolution.empty())
        draft.addLiteral("resolution", arguments.resolution, "--resolution");
    applyOptions(draft, arguments.model, arguments.assignments);
    return draft;
}

Json toJson(const DatasetImage& image, const ResolvedRecipe& setup, const Buckets& buckets) {
    const Crop crop = cropOf(image, buckets);
    const std::vector<std::string> captions = image.captions();
    Json allBuckets = Json::array();
    for (const auto& [resolution, bucket] : buckets.allOf(image.info.size))
        allBuckets.push_back({bucket.width, bucket.height});
    Json references = Json::array();
    for (const DatasetImage& reference : image.references) {
        const Crop own = referenceCropOf(reference, image, crop, buckets);
        references.push_back({{"path", reference.file.path},
                              {"width", reference.info.size.width},
                              {"height", reference.info.size.height},
                              {"bucket", {own.scaled.width, own.scaled.height}},
                              {"crop", {own.left, own.top, own.kept.width, own.kept.height}}});
    }
    return {{"path", reportedName(image, setup.recipe)},
            {"caption", captions.front()},
            {"width", image.info.size.width},
            {"height", image.info.size.height},
            {"bucket", {crop.scaled.width, crop.scaled.height}},
            {"buckets", allBuckets},
            {"repeats", image.imageSettings.repeats},
            {"crop", {crop.left, crop.top, crop.kept.width, crop.kept.height}},
            {"tokens", setup.tokens.count(captions.front())},
            {"captions", captions},
            {"prior", image.imageSettings.isRegularisation},
            {"masked", !image.maskHash.empty()},
            {"references", references}};
}

Json toJson(const Dataset& dataset, const Epoch& epoch, const ResolvedRecipe& setup) {
    const Buckets buckets(setup.recipe);
    Json images = Json::array();
    Json heldOut = Json::array();
    for (const DatasetImage& image : dataset.images)
        (image.heldOut ? heldOut : images).push_back(toJson(image, setup, buckets));
    Json problems = Json::array();
    for (const Problem& problem : dataset.findings.problems)
        problems.push_back({{"path", problem.name}, {"message", problem.message}});
    Json unpaired = Json::array();
    for (const auto& [file, isReference] : dataset.findings.unpaired)
        unpaired.push_back({{"path", file.path}, {"lacks", isReference ? "target" : "reference"}});
    Json report{{"pictures", nullptr},
                {"held_out", std::move(heldOut)},
                {"problems", std::move(problems)},
                {"unpaired", std::move(unpaired)},
                {"notes", dataset.findings.notes},
                {"skipped", {{"litter", dataset.findings.systemFiles}, {"other", dataset.findings.otherFiles}}},
                {"resolution", settled(setup.recipe.resolution)},
                {"resolutions", resolutionsOf(setup.recipe)},
                {"shares", epoch.shares()},
                {"steps", plannedSteps(setup.recipe, epoch.size())}};
    report["pictures"] = std::move(images); // Last, since an ordered object copies its members as it grows.
    return report;
}

bool isPaired(const DatasetImage& image) {
    return !image.references.empty();
}

void printImages(const Dataset& dataset, const ResolvedRecipe& setup, const Buckets& buckets) {
    const auto formatSize = [](Size size) { return concat(size.width, "x", size.height); };
    Table images{{"Image", "Size", "Bucket", "Repeats", "Tokens", "Caption"}};
    const bool hasPairs = std::ranges::any_of(dataset.images, isPaired);
    if (hasPairs)
        images.front().insert(images.front().begin() + 1, "References");
    for (const DatasetImage& image : dataset.images) {
        std::vector<std::string> sizes;
        for (const auto& [resolution, bucket] : buckets.allOf(image.info.size))
            sizes.push_back(formatSize(bucket));
        images.push_back({reportedName(image, setup.recipe), formatSize(image.info.size), join(sizes, ", "),
                          image.heldOut ? "held out"
                                        : concat(image.imageSettings.repeats,
                                                 image.imageSettings.isRegularisation ? " (regularisation)" : ""),
                          toText(setup.tokens.count(image.caption())), join(image.captions(), " | ")});
        if (hasPairs)
            images.back().insert(images.back().begin() + 1, describeReferences(image, buckets));
    }
    printTable(images);
    Table counts{{}, {"Bucket", "Images"}};
    for (const auto& [bucket, count] : countByBucket(dataset, buckets))
        counts.push_back({formatSize(bucket), toText(count)});
    printTable(counts);
}

void printShares(const Epoch& epoch, const Recipe& recipe) {
    constexpr size_t maxListed = 40; // More are loose files, which are listed already.
    Table shares{{}, {"Dataset", "Share of the steps"}};
    for (size_t index = 0; index < recipe.data.size(); ++index) {
        const DataSource& source = recipe.data[index];
        const double share = epoch.shares()[index];
        if (share > 0 && share < 1 && (source.share > 0 || recipe.data.size() <= maxListed))
            shares.push_back({source.path.filename(), formatShare(share)});
    }
    if (shares.size() > 2)
        printTable(shares);
}

void printSummary(const Dataset& dataset, const Epoch& epoch, const Recipe& recipe, const Buckets& buckets) {
    std::cout << '\n';
    const auto printCount = [&](const char* trait, const auto& predicate) {
        const auto first = std::ranges::find_if(dataset.images, predicate);
        if (first != dataset.images.end())
            std::cout << concat(trait, ": ", counted(std::ranges::count_if(dataset.images, predicate), "image"),
                                ", such as ", reportedName(*first, recipe), ".\n");
    };
    printCount("Paired with references", isPaired);
    printCount("Masked", [](const DatasetImage& each) { return !each.maskHash.empty(); });
    printCount("No caption", [](const DatasetImage& each) { return !each.hasCaption(); });
    printCount("Too small", [&](const DatasetImage& each) { return isTooSmall(each.info.size, buckets); });
    printCount("Heavily cropped", [&](const DatasetImage& each) { return isHeavilyCropped(each.info.size, buckets); });
    if (const auto groups = nearDuplicates(dataset); !groups.empty())
        std::cout << concat("Near-duplicates: ", counted(std::ssize(groups), "group"), ", such as ",
                            reportedName(dataset.images[groups[0][0]], recipe), " and ",
                            reportedName(dataset.images[groups[0][1]], recipe), ".\n");
    if (const std::string skipped = describeSkipped(dataset.findings); !skipped.empty())
        std::cout << skipped << '\n';
    for (const std::string& note : dataset.findings.notes)
        std::cout << "Note: " << note << '\n';
    for (const Problem& problem : dataset.findings.problems)
        std::cout << "Problem: " << problem.message << '\n';
    std::cout << concat(
        counted(std::ssize(dataset.images), "image"), " at ", describeResolutions(recipe), " for the model ",
        recipe.model.base, ", and ", counted(std::ssize(dataset.findings.problems), "problem"), ".\n",
        describePlan(recipe, epoch.size(),
                     std::ssize(dataset.images) - dataset.heldOutCount() - dataset.regularisationCount()),
        "\n");
}

Dataset scan(const ResolvedRecipe& setup, const fs::path& dump) {
    const Recipe& recipe = setup.recipe;
    if (recipe.data.empty())
        throw badInput("The recipe has no images.", "Give a folder under `data`.");
    Terminal terminal;
    const auto onProgress = [&](int64_t done, int64_t total) {
        terminal.show(StageReached{"Checking images", done, total});
    };
    Dataset dataset = scanAndDump(recipe, dump, onProgress, setup.transparency);
    if (const std::optional<Error> refusal = refusalOf(dataset, setup))
        dataset.findings.notes.push_back("No run can start. " + refusal->withRemedy());
    dataset.dropLeftOut();
    holdOut(dataset, recipe.validate.holdOut);
    return dataset;
}

} // namespace

RecipeDraft draftOfData(const std::vector<std::string>& paths) {
    if (std::ranges::count(paths, "") > 0)
        throw badInput("PATH is empty.", "Name a folder, an image, an archive, a table or a recipe.");
    RecipeDraft draft;
    if (paths.size() == 1 && isRecipeFile(paths.front()))
        draft.addFile(paths.front());
    else
        addDataArguments(draft, paths);
    return draft;
}

int runData(const DataArguments& arguments) {
    const RecipeDraft draft = draftFrom(arguments);
    fetchWithProgress(draft.model());
    const ResolvedRecipe setup = resolveWithTokenizer(draft);
    const Dataset dataset = scan(setup, arguments.dump);
    const Epoch epoch(dataset, setup.recipe);
    if (arguments.json) {
        printJson(toJson(dataset, epoch, setup));
    } else {
        const Buckets buckets(setup.recipe);
        printImages(dataset, setup, buckets);
        printShares(epoch, setup.recipe);
        printSummary(dataset, epoch, setup.recipe, buckets);
    }
    return 0;
}

} // namespace burnish
