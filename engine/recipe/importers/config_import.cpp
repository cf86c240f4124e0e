#include "recipe/importers/config_import.h"

#include "recipe/importers/kohya.h"
#include "recipe/importers/one_trainer.h"
#include "recipe/recipe_writer.h"

#include <utility>

namespace burnish {
namespace {

// Keys that no dataset and no table of captions has.
constexpr const char* kohyaMarkerKeys =
    "pretrained_model_name_or_path LoRA_type network_module network_dim dataset_config train_data_dir "
    "train_batch_size optimizer_type learning_rate max_train_steps max_train_epochs";
constexpr const char* oneTrainerMarkerKeys = "training_method base_model_name concept_file_name";

// kohya ignores the names of a TOML's sections.
ForeignSettings settingsOf(const fs::path& file) {
    ForeignSettings settings(file);
    for (const auto& [key, text] : readFlatSettings(file)) {
        const std::string name = isToml(file) ? key.substr(key.find('.') + 1) : key;
        settings.add(name, text, settings.has(name) ? key : name);
    }
    return settings;
}

bool holdsAny(const ForeignSettings& settings, const std::string& keys) {
    return std::ranges::any_of(splitArguments(keys),
                               [&](const std::string& key) { return !settings.keysLike(key).empty(); });
}

// Returns the tool's name.
std::string convert(Conversion& conversion) {
    ForeignSettings& foreign = conversion.foreign;
    const bool isJson = !isToml(foreign.file());
    if (isJson && holdsAny(foreign, oneTrainerMarkerKeys)) {
        convertOneTrainer(conversion);
        return "OneTrainer";
    }
    if (!holdsAny(foreign, kohyaMarkerKeys))
        throw badInput(concat(foreign.file(), " is no training config of kohya or OneTrainer."),
                       "Give the file that holds the learning rate. A dataset's own file is given as --data.");
    if (isJson)
        translateKohyaGui(foreign);
    convertKohya(conversion);
    return isJson ? "kohya's GUI" : "kohya's scripts";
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

bool isTrainingConfig(const fs::path& file) {
    if (!isFile(file) || stampOf(file).bytes > maxConfigBytes ||
        (!isToml(file) && asciiLower(file.extension()) != ".json"))
        return false;
    const std::string marks = concat(kohyaMarkerKeys, " ", oneTrainerMarkerKeys);
    try {
        return holdsAny(settingsOf(file), marks);
    } catch (const Error&) { // Accept a broken config, so that the import reports its error.
        std::string text = readFile(file, maxConfigBytes);
        std::erase(text, '\0'); // The marks are ASCII, also in UTF-16.
        return std::ranges::any_of(splitArguments(marks),
                                   [&](const std::string& mark) { return text.find(mark) != std::string::npos; });
    }
}

ImportedConfig importConfig(const ConfigRequest& request) {
    Conversion conversion(request);
    const fs::path file = conversion.foreign.file();
    conversion.foreign = settingsOf(file);
    const std::string tool = convert(conversion);
    for (const std::string& assignment : request.assignments)
        conversion.draft.addAssignment(assignment);
    const Recipe recipe = conversion.draft.layOver({.data = conversion.data, .groups = conversion.groups});
    const auto isHere = [](const DataSource& source) { return isFolder(source.path) || isFile(source.path); };
    if (request.findDataProblem && !recipe.data.empty() && std::ranges::all_of(recipe.data, isHere))
        if (const std::string fault = request.findDataProblem(recipe); !fault.empty())
            conversion.foreign.addTask(fault);
    std::string report = conversion.foreign.report(tool);
    if (!request.assignments.empty())
        report += concat("\n\nSet over all that: ", join(request.assignments, ", "), ".");

    std::set<std::string> keys = conversion.draft.keys();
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

} // namespace burnish
