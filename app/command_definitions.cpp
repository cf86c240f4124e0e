#include "app/command_definitions.h"

#include "app/commands.h"
#include "core/text.h"

namespace burnish {
namespace {

constexpr const char* modelHelp = "`starter`, a folder, a single file or a hub id";
constexpr const char* devicesHelp = "cpu, cuda or cuda:N (default: the first GPU, else the CPU)";
constexpr const char* dataHelp = "A folder, image, archive, table or dataset file; may be repeated";
constexpr const char* jsonHelp = "Print one JSON value";

void addSetOption(CLI::App& command, std::vector<std::string>& assignments) {
    command.add_option("--set", assignments, "KEY=VALUE, with a dotted key and a YAML value; may be repeated")
        ->allow_extra_args(false);
}

// `choices` must outlive the command.
template <class Value>
CLI::Option* addChoice(CLI::App& command, const std::string& name, Value& chosen,
                       const std::map<std::string, Value>& choices, const std::string& help) {
    return command
        .add_option_function<std::string>(
            name, [&chosen, &choices](const std::string& word) { chosen = choices.at(word); }, help)
        ->check(CLI::IsMember(choices));
}

void addPrecisionOption(CLI::App& command, Precision& precision, const std::string& help) {
    static const std::map<std::string, Precision> precisions{
        {"auto", Precision::Auto}, {"fp32", Precision::Fp32}, {"bf16", Precision::Bf16}, {"fp16", Precision::Fp16}};
    addChoice(command, "--precision", precision, precisions, help);
}

void addTrainingOptions(CLI::App& command, TrainArguments& arguments) {
    addSetOption(command, arguments.assignments);
    command.add_option("--stop-at", arguments.stopAt, "Save and stop at this step")
        ->check(CLI::Range(int64_t{1}, maxSteps));
    command.add_option("--devices", arguments.device, concat(devicesHelp, "; or several, as in cuda:0,cuda:1"));
    CLI::Option* host =
        command.add_option("--host", arguments.host, "Train on this machine over SSH, with the run mirrored here")
            ->type_name("[USER@]HOST");
    command.add_option("--host-folder", arguments.hostFolder, "Burnish's folder there (default: ~/burnish-remote)")
        ->needs(host);
    command.add_flag("--install", arguments.remote.installs, "Put this Burnish and its CUDA libraries there if needed");
    command.add_flag("--send-token", arguments.remote.sendsToken, "Let it download with your Hugging Face token");
    command.add_flag("--fetch-checkpoints", arguments.remote.fetchesAll,
                     "Bring a full fine-tune's checkpoints home as they appear, and not only at the end");
}

void addRecipeOptions(CLI::App& command, TrainArguments& arguments) {
    command.add_option("RECIPE", arguments.source,
                       "A YAML recipe, or the preset `kanji-sd14` or `kanji-flux`; the options below override it");
    command.add_option("--model", arguments.model, modelHelp);
    command.add_option("--data", arguments.data, dataHelp)->allow_extra_args(false);
}

CLI::App* describeTrain(CLI::App& app, TrainArguments& arguments) {
    CLI::App* command = app.add_subcommand("train", "Fine-tune a model without the window");
    addRecipeOptions(*command, arguments);
    command->add_option("--out", arguments.out, "A new or empty folder for the run")->required();
    addTrainingOptions(*command, arguments);
    return command;
}

CLI::App* describePlanning(CLI::App& app, PlanArguments& arguments) {
    CLI::App* command =
        app.add_subcommand("plan", "Forecast a run's steps, checkpoints and memory, without reading any weight");
    addRecipeOptions(*command, arguments.training);
    addSetOption(*command, arguments.training.assignments);
    CLI::Option* devices =
        command->add_option("--devices", arguments.training.device, concat(devicesHelp, "; or several"));
    command
        ->add_option("--gpu-memory", arguments.gpuMemory,
                     "Plan for an empty GPU with this much VRAM, as in 12GiB, and not for this machine")
        ->type_name("SIZE")
        ->excludes(devices);
    command->add_flag("--json", arguments.json, jsonHelp);
    return command;
}

CLI::App* describeResume(CLI::App& app, TrainArguments& arguments) {
    CLI::App* command = app.add_subcommand("resume", "Resume a run, or fork it from an older checkpoint");
    command->add_option("RUN", arguments.source, "A run for its newest whole checkpoint, or a checkpoint")->required();
    command->add_option("--out", arguments.out, "A new or empty folder for a fork (default: beside the run)");
    command->add_option("--model", arguments.model, "The base model's new place, if it has moved");
    command->add_option("--data", arguments.data, "The images' new place; once for each item of `data`")
        ->allow_extra_args(false);
    command->add_flag("--weights-only", arguments.weightsOnly, "Start a new run, at step 0, from these weights");
    addTrainingOptions(*command, arguments);
    return command;
}

CLI::App* describeWorker(CLI::App& app, WorkerArguments& arguments) {
    CLI::App* command = app.add_subcommand("worker")->group("");
    command->add_option("RANK", arguments.rank)->required()->check(CLI::PositiveNumber);
    command->add_option("DEVICES", arguments.devices)->required();
    command->add_option("STORE", arguments.store)->required()->check(CLI::ExistingPath);
    return command;
}

CLI::App* describeHostCommand(CLI::App& app, const char* name, HostArguments& arguments) {
    CLI::App* command = app.add_subcommand(name)->group("");
    command->add_option("FOLDER", arguments.folder)->required()->check(CLI::ExistingDirectory);
    return command;
}

CLI::App* describeAgent(CLI::App& app, HostArguments& arguments) {
    return describeHostCommand(app, "agent", arguments);
}

CLI::App* describeJob(CLI::App& app, HostArguments& arguments) {
    return describeHostCommand(app, "job", arguments);
}

CLI::App* describeData(CLI::App& app, DataArguments& arguments) {
    CLI::App* command = app.add_subcommand("data", "Check a dataset, and show what the model would be given");
    command->add_option("PATH", arguments.paths, "Folders, images, archives, tables or dataset files, or one recipe")
        ->required();
    command->add_option("--model", arguments.model, concat(modelHelp, ", for its resolution and its tokens"));
    command
        ->add_option("--resolution", arguments.resolution, "In pixels, or several as in 512,768 (default: the model's)")
        ->type_name("N");
    addSetOption(*command, arguments.assignments);
    command->add_option("--dump", arguments.dump, "Write each image into this folder, as the model gets it");
    command->add_flag("--json", arguments.json, jsonHelp);
    return command;
}

CLI::App* describeCaption(CLI::App& app, CaptionArguments& arguments) {
    static const std::map<std::string, Goal> goals{
        {"subject", Goal::Subject}, {"style", Goal::Style}, {"full", Goal::Full}};
    static const std::map<std::string, std::optional<CaptionLength>> lengths{{"short", CaptionLength::Short},
                                                                             {"long", CaptionLength::Long}};
    CaptionRequest& request = arguments.request;
    CaptionerChoice& captioner = request.captioner;
    CLI::App* command = app.add_subcommand("caption", "Write a caption for each image that has none");
    command->add_option("PATH", arguments.paths, "Folders, images, tables or dataset files, or one recipe")->required();
    command->add_option(
        "--model", captioner.model,
        "Qwen3-VL, SmolVLM or a WD tagger: a hub id, a folder or ComfyUI's file (default: the best that "
        "fits). With --server, the model's name there");
    command
        ->add_option(
            "--server", captioner.server.url,
            concat("An OpenAI-compatible API, as in http://127.0.0.1:8080/v1. Its key is read from ", chatKeyVariable))
        ->type_name("URL")
        ->check([](const std::string& url) { return url.empty() ? "it is empty" : ""; });
    command->add_option_function<std::string>(
        "--trigger", [&arguments](const std::string& words) { arguments.trigger = words; },
        "The trigger words, which every caption will hold");
    addChoice(*command, "--goal", request.goal, goals,
              "What the run is to learn, which the captions leave out (default: subject with a trigger, else full)");
    addChoice(*command, "--length", arguments.length, lengths,
              "short is for SD and SDXL (default: what suits the recipe's model, else long)");
    command->add_option("--prompt", request.prompt, "The whole instruction, in which [trigger] is filled in");
    command->add_option("--max-tokens", request.maxTokens, "Of a caption (default: 70 if short, else 200)")
        ->type_name("N")
        ->check(CLI::Range(int64_t{1}, maxCaptionTokens));
    command->add_option("--threshold", request.threshold, "A tag's least probability (default: 0.35)")
        ->check(CLI::Range(0.01, 0.99));
    CLI::Option* overwrite = command->add_flag("--overwrite", request.overwrite, "Replace existing captions too");
    command->add_flag("--undo", arguments.undo, "Put back what the latest job on these images changed")
        ->excludes(overwrite);
    command->add_option("--timeout", captioner.server.timeoutSeconds, "Seconds to wait for the server (default: 180)")
        ->check(CLI::Range(1, 86'400));
    command->add_flag("--skip-check", captioner.skipsCheck, "Do not have the model describe a test image first");
    addPrecisionOption(*command, captioner.precision, "auto is bf16 where that is fast, and else fp32");
    command->add_option("--devices", captioner.device, devicesHelp);
    return command;
}

CLI::App* describeCheckpoints(CLI::App& app, CheckpointsArguments& arguments) {
    CLI::App* command = app.add_subcommand("checkpoints", "List and verify a run's checkpoints");
    command->add_option("RUN", arguments.run, "A run's folder")->required();
    command->add_option("--pin", arguments.pins, "Keep this step from being pruned")->allow_extra_args(false);
    command->add_option("--unpin", arguments.unpins, "Let this step be pruned again")->allow_extra_args(false);
    command->add_flag("--json", arguments.json, jsonHelp);
    return command;
}

CLI::App* describeHealth(CLI::App& app, HealthArguments& arguments) {
    CLI::App* command = app.add_subcommand("health", "Say how a run is going, and which images it finds hardest");
    command->add_option("RUN", arguments.run, "A run's folder")->required();
    command->add_flag("--json", arguments.json, jsonHelp);
    return command;
}

CLI::App* describeScore(CLI::App& app, ScoreArguments& arguments) {
    CLI::App* command = app.add_subcommand("score", "Say how like a dataset images are, and how near to any one in it");
    command->add_option("IMAGE", arguments.images, "The images to score")->required();
    command->add_option("--data", arguments.data, dataHelp)->required()->allow_extra_args(false);
    command->add_flag("--json", arguments.json, jsonHelp);
    return command;
}

CLI::App* describeExample(CLI::App& app, KanjiRequest& request) {
    CLI::App* command = app.add_subcommand("example", "Generate a captioned dataset to try Burnish on");
    command->add_option("NAME", "Which example")->required()->check(CLI::IsMember({"kanji"}));
    command->add_option("DIR", request.folder, "A new or empty folder")->required();
    command->add_flag("--all", request.all, "Every kanji with strokes and an English meaning, in place of a dozen");
    command->add_option("--resolution", request.resolution, "In pixels (default: 64)")->check(CLI::Range(8, 4096));
    return command;
}

CLI::App* describeInspect(CLI::App& app, InspectArguments& arguments) {
    CLI::App* command = app.add_subcommand("inspect", "Show what a checkpoint holds, and what is wrong with it");
    command
        ->add_option("PATH", arguments.path,
                     "A run, a checkpoint, a safetensors or torch.save file, or an adapter's folder")
        ->required();
    command->add_option("--tensor", arguments.tensor, "Show only this tensor, with its histogram");
    command->add_flag("--json", arguments.json, jsonHelp);
    return command;
}

CLI::App* describeDiff(CLI::App& app, DiffArguments& arguments) {
    CLI::App* command = app.add_subcommand("diff", "Compare two checkpoints, or one with its base model");
    command->add_option("A", arguments.a, "A run, a checkpoint, a model, a LoRA or other fine-tuned weights")
        ->required();
    command->add_option("B", arguments.b, "Another; without it, A is compared with its base");
    command->add_option("--model", arguments.model, "The base model, if it has moved or neither side names it");
    command->add_flag("--json", arguments.json, jsonHelp);
    return command;
}

CLI::App* describeSample(CLI::App& app, SampleRequest& request) {
    CLI::App* command = app.add_subcommand("sample", "Generate an image from a model or a checkpoint");
    command->add_option("--model", request.model, concat(modelHelp, " (default: the checkpoint's, else the starter)"));
    command->add_option("--checkpoint", request.checkpoint, "A checkpoint, or a run for its newest one");
    command->add_option("--lora", request.lora, "A LoRA of kohya, PEFT or diffusers, or other fine-tuned weights");
    command->add_option("--prompt", request.prompt, "What to generate (default for an edit: its run's `caption`)");
    command
        ->add_option("--reference", request.references,
                     "An image to edit; may be repeated. The first gives the default size")
        ->type_name("IMAGE")
        ->allow_extra_args(false);
    command->add_option("--negative", request.negative, "The negative prompt");
    command->add_option("--out", request.out, "The PNG file to write")->required();
    command->add_option("--seed", request.seed, "Of the initial noise (default: 0)")
        ->check(CLI::Range(int64_t{0}, INT64_MAX));
    command->add_option("--steps", request.steps, "Sampling steps");
    command
        ->add_option("--guidance", request.guidance,
                     "The CFG scale, where 1 or less turns it off; or FLUX.1 dev's built-in guidance")
        ->check(CLI::Range(0.0, 100.0));
    command->add_option("--strength", request.strength, "Scales what the checkpoint and the LoRA change (default: 1)")
        ->check(CLI::Range(-maxStrength, maxStrength));
    command->add_option("--sampler", request.sampler,
                        "ddim, ddpm, euler, euler_a or dpmpp_2m; the last three may end in _karras");
    command->add_option("--width", request.width, "In pixels")->check(CLI::Range(8, 4096));
    command->add_option("--height", request.height, "In pixels")->check(CLI::Range(8, 4096));
    addPrecisionOption(*command, request.precision, "auto is the checkpoint's on a GPU, and otherwise as for training");
    addSetOption(*command, request.assignments);
    command->add_flag("--ema", request.useEma, "Use the checkpoint's EMA weights");
    command->add_option("--devices", request.device, devicesHelp);
    command->footer(
        "What is left out comes from the checkpoint's `preview` settings, or else from the model's preset.");
    return command;
}

CLI::App* describeExport(CLI::App& app, ExportRequest& request) {
    CLI::App* command = app.add_subcommand("export", "Write a checkpoint or a model as other tools read it");
    command->add_option("SOURCE", request.source, "A run, a checkpoint or a model; or a LoRA, with --model")
        ->required();
    addChoice(*command, "--format", request.format, exportFormats(), "comfy is for ComfyUI and A1111")->required();
    command->add_option("--out", request.out, "A file; a folder for peft, diffusers and burn")->required();
    command->add_flag("--ema", request.useEma, "Use the EMA weights, and not the live ones");
    command->add_flag("--merge", request.merge, "Write the whole model, with the adapters merged in");
    addPrecisionOption(*command, request.precision, "auto is fp16 for comfy, and for the others loses nothing");
    command->add_flag("--cover", request.withCover, "Also write a sample as NAME.preview.png, for LoRA browsers");
    command->add_flag("--overwrite", request.overwrite, "Replace an earlier export");
    command->add_option("--model", request.model, "A LoRA's base model, or the new place of a checkpoint's");
    addSetOption(*command, request.assignments);
    return command;
}

CLI::App* describeImport(CLI::App& app, ImportArguments& arguments) {
    CLI::App* command =
        app.add_subcommand("import", "Make a run from another tool's weights, or a recipe from its config");
    command
        ->add_option("PATH", arguments.source,
                     "A torch.save or safetensors file, an adapter's or a model's folder, or another trainer's config")
        ->required();
    command->add_option("RECIPE", arguments.recipe, "The settings to train those weights on with");
    command->add_option("--model", arguments.model, concat("The model that it was trained from: ", modelHelp));
    command->add_option("--out", arguments.out, "A new or empty folder for the run; for a config, a new .yaml file")
        ->required();
    command->add_option("--ema", arguments.averages, "A second file, with the EMA weights")->type_name("FILE");
    command->add_flag("--trust-order", arguments.trustsOrder,
                      "Match unnamed optimiser state to the weights by their order alone");
    command->add_option("--data", arguments.data, "The images to train on later; may be repeated")
        ->allow_extra_args(false);
    addSetOption(*command, arguments.assignments);
    return command;
}

CLI::App* describeSweep(CLI::App& app, SweepArguments& arguments) {
    CLI::App* command = app.add_subcommand("sweep", "Try learning rates in one short run, and suggest one");
    addRecipeOptions(*command, arguments.training);
    addSetOption(*command, arguments.training.assignments);
    command->add_option("--steps", arguments.steps, "Of the sweep (default: 60)")->check(CLI::Range(10, 10'000));
    command->add_option("--devices", arguments.training.device, devicesHelp);
    command->add_flag("--json", arguments.json, jsonHelp);
    return command;
}

template <MergeOp kind>
CLI::App* describeMerge(CLI::App& app, MergeArguments& arguments) {
    static const std::map<MergeOp, std::array<const char*, 3>> words{
        {MergeOp::Average,
         {"average", "Average checkpoints; a run alone stands for all of its own",
          "Of a LoRA (default: the sources' highest)"}},
        {MergeOp::Merge,
         {"merge", "Add LoRAs or other adapters together, each with a weight",
          "At most (default: the sum of theirs, which loses nothing)"}},
        {MergeOp::Resize, {"resize", "Lower a LoRA's rank", "The new rank"}},
        {MergeOp::Extract, {"extract", "Make a LoRA from a full fine-tune", "The LoRA's rank"}}};
    const auto& [name, summary, rankHelp] = words.at(kind);
    const bool takesSeveral = kind == MergeOp::Average || kind == MergeOp::Merge;
    MergeRequest& request = arguments.request;
    request.kind = kind;

    CLI::App* command = app.add_subcommand(name, summary);
    command->add_option("SOURCE", request.sources, "A run, a checkpoint, or another tool's fine-tune with --model")
        ->required()
        ->expected(1, takesSeveral ? -1 : 1);
    command->add_option("--out", request.out, "A new or empty folder for a run, or a .safetensors file for ComfyUI")
        ->required();
    command->add_option("--rank", request.rank, rankHelp)
        ->check(CLI::Range(int64_t{1}, maxRank))
        ->required(!takesSeveral);
    if (takesSeveral)
        command->add_option("--weights", request.weights, "One for each source, as in 1,0.5")
            ->delimiter(',')
            ->allow_extra_args(false);
    if (kind == MergeOp::Average)
        command->add_option("--last", request.last, "Take this many of a run's newest checkpoints")
            ->check(CLI::Range(int64_t{1}, maxSteps));
    command->add_flag("--ema", request.useEma, "Use the EMA weights, and not the live ones");
    command->add_option("--model", request.model, "The base model, if it has moved or no source names it");
    command->add_flag("--overwrite", request.overwrite, "Replace an earlier file");
    command->add_flag("--json", arguments.json, jsonHelp);
    return command;
}

CLI::App* describeDoctor(CLI::App& app, DoctorArguments& arguments) {
    CLI::App* command = app.add_subcommand("doctor", "List versions and devices, and test each device");
    command->add_option("--devices", arguments.devices, "Test only these, as in cuda:1 or cpu,cuda:0 (default: all)");
    command->add_flag("--json", arguments.json, jsonHelp);
    return command;
}

CLI::App* describeFetchCuda(CLI::App& app, NoArguments&) {
    return app.add_subcommand("fetch-cuda", "Download the CUDA libraries that an NVIDIA GPU needs");
}

CLI::App* describeCompletions(CLI::App& app, DescribeArguments& arguments) {
    arguments.program = &app;
    CLI::App* command = app.add_subcommand("completions", "Print the script by which a shell completes these commands");
    command->add_option("SHELL", arguments.shell, "Which shell")
        ->required()
        ->check(CLI::IsMember({"bash", "fish", "zsh"}));
    return command;
}

CLI::App* describeManPage(CLI::App& app, DescribeArguments& arguments) {
    arguments.program = &app;
    return app.add_subcommand("man-page")->group("");
}

} // namespace

CommandHandlers describeCommands(CLI::App& app, CLI::Option* paths) {
    CommandHandlers commands;
    const auto add = [&]<class Arguments>(CLI::App* (*describe)(CLI::App&, Arguments&),
                                          int (*handler)(const Arguments&)) {
        const auto arguments = std::make_shared<Arguments>();
        commands[describe(app, *arguments)->excludes(paths)] = [=] { return handler(*arguments); };
    };
    add(describeTrain, runTrain);
    add(describePlanning, runPlan);
    add(describeResume, runResume);
    add(describeWorker, runWorker);
    add(describeAgent, runAgent);
    add(describeJob, runHostJob);
    add(describeSample, runSample);
    add(describeData, runData);
    add(describeCaption, runCaption);
    add(describeCheckpoints, runCheckpoints);
    add(describeHealth, runHealth);
    add(describeScore, runScore);
    add(describeInspect, runInspect);
    add(describeDiff, runDiff);
    add(describeExport, runExport);
    add(describeImport, runImport);
    add(describeMerge<MergeOp::Average>, runMerge);
    add(describeMerge<MergeOp::Merge>, runMerge);
    add(describeMerge<MergeOp::Resize>, runMerge);
    add(describeMerge<MergeOp::Extract>, runMerge);
    add(describeSweep, runSweep);
    add(describeExample, runExample);
    add(describeDoctor, runDoctor);
    add(describeFetchCuda, runFetchCuda);
    add(describeCompletions, runCompletions);
    add(describeManPage, runManPage);
    return commands;
}

} // namespace burnish
