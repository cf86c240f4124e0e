#include "recipe/importers/config_import.h"

#include "recipe/importers/conversion.h"
#include "recipe/recipe_writer.h"

#include <utility>

namespace burnish {
namespace {

// Null for a file that is no config.
const ConfigFormat* formatUnlessUnconverted(const fs::path& file) {
    const ConfigFormat* format = configFormatOf(file);
    if (format != nullptr && format->kind == ConfigKind::Unconverted)
        throw format->misplaced(file, "");
    return format;
}

const ConfigFormat& convertibleFormatOf(const fs::path& file) {
    const ConfigFormat* format = formatUnlessUnconverted(file);
    if (format == nullptr) {
        readFlatSettings(file); // Says why, if it cannot be read.
        throw badInput(concat(file, " is no config of a trainer that Burnish knows."),
                       "Give a config of kohya, musubi-tuner, OneTrainer, ai-toolkit or Civitai. A recipe goes to "
                       "`burnish train`, and a table of captions is given as --data.");
    }
    return *format;
}

std::string asComments(const std::string& text) {
    constexpr size_t width = 116;
    std::string comments;
    for (const std::string& line : split(text, '\n')) {
        std::string row = "#";
        for (const std::string& word : split(line, ' ')) {
            if (row.size() + word.size() > width && row.size() > 3)
                comments += std::exchange(row, "#  ") + "\n";
            row += word.empty() ? "" : " " + word;
        }
        comments += row + "\n";
    }
    return comments;
}

} // namespace

void refuseUnconverted(const fs::path& file) {
    formatUnlessUnconverted(file);
}

ImportedConfig importConfig(const ConfigRequest& request) {
    Conversion conversion(request);
    const fs::path file = conversion.foreign.file();
    const ConfigFormat& format = convertibleFormatOf(file);
    format.convert(conversion);
    if (format.kind != ConfigKind::Training && !request.model.empty())
        conversion.draft.addLiteral("model.base", request.model, "--model");
    for (const std::string& assignment : request.assignments)
        conversion.draft.addAssignment(assignment);
    const Recipe recipe = conversion.draft.layOver({.data = conversion.data, .groups = conversion.groups});
    const auto isHere = [](const DataSource& source) { return isFolder(source.path) || isFile(source.path); };
    if (request.findDataProblem && !recipe.data.empty() && std::ranges::all_of(recipe.data, isHere))
        if (const std::string fault = request.findDataProblem(recipe); !fault.empty())
            conversion.foreign.addTask(fault);
    std::string report = conversion.foreign.report(format.title);
    if (!request.assignments.empty())
        report += concat("\n\nSet over all that: ", join(request.assignments, ", "), ".");

    std::set<std::string> keys = conversion.draft.keys();
    if (!recipe.groups.empty())
        keys.insert("groups");
    if (!recipe.data.empty())
        keys.insert("data");
    keys.erase(recipe.epochs > 0 ? "steps" : "epochs");
    const std::string yaml = concat(asComments(report), "\n", toYaml(recipe, keys));

    try {
        RecipeDraft written;
        written.addText(yaml, "");
        requireTrainable(written.resolveStored());
    } catch (const Error& error) {
        throw badInput(concat(file, " makes a recipe that cannot be trained: ", error.problem()), error.remedy());
    }
    return {report, yaml};
}

std::vector<DataSource> dataSourcesOf(const fs::path& path, DataSource like, std::vector<std::string>& notes) {
    const ConfigFormat* format = configFormatOf(path);
    if (format == nullptr || format->kind != ConfigKind::Dataset) {
        like.path = resolvePath(path);
        return {like};
    }
    Conversion own({.file = path});
    format->convert(own);
    for (DataSource& source : own.data)
        if (source.trigger.empty() && !source.prior)
            source.trigger = like.trigger;
    const std::set<std::string> keys = own.draft.keys();
    const std::string rest =
        keys.empty() ? "" : concat(" To take its `", join(keys, "`, `"), "` too, give it to `burnish import` alone.");
    if (!rest.empty() || !own.foreign.caveats().empty())
        notes.push_back(
            concat("Only the images are taken from ", own.foreign.file(), ".", rest, own.foreign.caveats()));
    return own.data;
}

std::vector<std::string> addImagesAndDatasets(RecipeDraft& draft, const std::vector<fs::path>& paths) {
    if (std::ranges::none_of(paths, [](const fs::path& path) { return isConfigOfKind(path, ConfigKind::Dataset); })) {
        draft.addData(paths);
        return {};
    }
    Recipe recipe;
    std::vector<std::string> notes;
    for (const fs::path& path : paths) {
        const std::vector<DataSource> sources = dataSourcesOf(path, {}, notes);
        recipe.data.insert(recipe.data.end(), sources.begin(), sources.end());
    }
    draft.addText(toYaml(recipe, {"data"}), "--data");
    return notes;
}

} // namespace burnish
