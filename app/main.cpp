#include "app/commands.h"
#include "app/terminal.h"
#include "core/installation.h"
#include "core/text.h"
#include "train/errors.h"

#include <CLI/CLI.hpp>

namespace burnish {
namespace {

constexpr const char* modelHelp = "`starter` or a diffusers folder";
constexpr const char* devicesHelp = "cpu, cuda or cuda:N (default: the first GPU, else the CPU)";

CLI::App* describeTrain(CLI::App& app, TrainArguments& arguments) {
    CLI::App* command = app.add_subcommand("train", "Fine-tune a model without the window");
    command->add_option("RECIPE", arguments.recipe, "A YAML recipe; the options below override it");
    command->add_option("--model", arguments.model, modelHelp);
    command->add_option("--data", arguments.data, "A folder of pictures and captions; may be repeated")
        ->allow_extra_args(false);
    command->add_option("--out", arguments.out, "A new or empty folder for the run")->required();
    command
        ->add_option("--set", arguments.assignments, "KEY=VALUE, with a dotted key and a YAML value; may be repeated")
        ->allow_extra_args(false);
    command->add_option("--stop-at", arguments.stopAt, "Save and stop at this step")->check(CLI::Range(1, 99'999'999));
    command->add_option("--devices", arguments.device, devicesHelp);
    return command;
}

CLI::App* describeSample(CLI::App& app, SampleRequest& request) {
    CLI::App* command = app.add_subcommand("sample", "Draw a picture from a model or a checkpoint");
    command->add_option("--model", request.model, concat(modelHelp, " (default: the checkpoint's, else the starter)"));
    command->add_option("--checkpoint", request.checkpoint, "A checkpoint, or a run for its newest one");
    command->add_option("--prompt", request.prompt, "What to draw");
    command->add_option("--negative", request.negative, "What guidance steers away from");
    command->add_option("--out", request.out, "The PNG file to write")->required();
    command->add_option("--seed", request.seed, "Decides the first noise (default: 0)")
        ->check(CLI::Range(int64_t{0}, INT64_MAX));
    command->add_option("--steps", request.steps, "Sampling steps");
    command->add_option("--guidance", request.guidance, "1 or less turns it off")->check(CLI::Range(0.0, 100.0));
    command->add_option("--sampler", request.sampler, "ddim or euler");
    command->add_option("--width", request.width, "In pixels")->check(CLI::Range(8, 4096));
    command->add_option("--height", request.height, "In pixels")->check(CLI::Range(8, 4096));
    command->add_option("--precision", "Of the arithmetic")->type_name("TEXT")->check(CLI::IsMember({"auto", "fp32"}));
    command->add_option("--devices", request.device, devicesHelp);
    command->footer("What is left out comes from the checkpoint's preview settings, or else from the model's preset.");
    return command;
}

// A mistyped command would otherwise be taken for a path, and open the studio.
void requirePaths(const std::vector<std::string>& paths) {
    std::error_code ignored;
    for (const std::string& path : paths)
        if (!fs::exists(path, ignored))
            throw badInput(concat("`", path, "` is neither a command nor a path that exists."),
                           "The commands are train and sample; see --help.");
}

int run(int argc, char** argv) {
    CLI::App app("Burnish fine-tunes diffusion models. With no command, it opens the studio.", "burnish");
    app.set_version_flag("--version", concat("Burnish ", version()));
    app.require_subcommand(0, 1);
    std::vector<std::string> paths;
    CLI::Option* pathsOption = app.add_option("PATH", paths, "Folders of pictures, a model, a recipe or a run to open");
    TrainArguments trainArguments;
    SampleRequest sampleRequest;
    const CLI::App* trainCommand = describeTrain(app, trainArguments)->excludes(pathsOption);
    const CLI::App* sampleCommand = describeSample(app, sampleRequest)->excludes(pathsOption);

    try {
        app.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
        if (error.get_exit_code() == 0) // --help or --version
            return app.exit(error);
        requirePaths(paths);
        throw badInput(concat(error.what(), "."),
                       trainCommand->parsed() ? "See `burnish train --help`. Settings are given as in --set steps=500."
                                              : "See --help. Decimals are written with a point.");
    }
    if (trainCommand->parsed())
        return runTrain(trainArguments);
    if (sampleCommand->parsed())
        return runSample(sampleRequest);
    requirePaths(paths);
    return runStudio(paths, argv[0]);
}

} // namespace
} // namespace burnish

int main(int argc, char** argv) {
    using namespace burnish;
    try {
        return run(argc, argv);
    } catch (...) {
        const Error error = currentError();
        printError(error);
        return error.kind() == ErrorKind::BadInput ? exitBadInput : exitFailure;
    }
}
