// Burnish's side of speed.py: prints the seconds of each step as a JSON list.
//   bench_step lora|full|sample|flow|flux3|z-image|anima|krea2|qwen21 MODEL DEVICE fp32|bf16|fp16 BATCH STEPS
//   bench_step rate starter DEVICE fp32|bf16|fp16 1 1     prints the rate of matrix products instead
//   bench_step lora|flow MODEL standin fp32|bf16|fp16 BATCH 1     prints a step's operators and elementwise bytes
// Each of those may end with recipe settings, as in `optimizer=adamw8bit`. BURNISH_TRACE names a file for a profile.
//   bench_step kernels RUN/run.yaml DEVICE STEPS TRACE.json
// The last is for the GPU kit. It times that run's step with deterministic kernels, then as often without, and
// profiles one more with those of the run.

#include "compute/determinism.h"
#include "compute/device.h"
#include "compute/device_lease.h"
#include "compute/fused/proof.h"
#include "compute/matmul_throughput.h"
#include "compute/precision.h"
#include "compute/random.h"
#include "core/stopwatch.h"
#include "core/text.h"
#include "recipe/recipe_draft.h"
#include "support/stand_in_device.h"
#include "train/memory/placement.h"
#include "train/train_step.h"

#include <ATen/ATen.h>
#include <ATen/core/grad_mode.h>
#include <iostream>
#include <torch/csrc/autograd/profiler_kineto.h>

using namespace burnish;

namespace {

std::vector<double> timeSteps(int64_t steps, const std::function<void()>& step) {
    std::vector<double> seconds;
    while (std::ssize(seconds) < steps) {
        const Stopwatch stopwatch;
        step();
        seconds.push_back(stopwatch.seconds());
    }
    return seconds;
}

void saveProfile(const std::function<void()>& step, at::Device device, const std::string& traceFile) {
    namespace profiler = torch::autograd::profiler;
    const profiler::ProfilerConfig config(profiler::ProfilerState::KINETO, /*report_input_shapes=*/true);
    std::set activities{profiler::ActivityType::CPU};
    if (device.is_cuda())
        activities.insert(profiler::ActivityType::CUDA);
    profiler::prepareProfiler(config, activities);
    profiler::enableProfiler(config, activities);
    step();
    profiler::disableProfiler()->save(traceFile);
}

// As in the peer's process, only the denoiser is in memory.
struct Workload {
    Conditioning text; // On the host.
    std::unique_ptr<Family> model;
    Size size;
    at::Tensor latents;

    Workload(const Recipe& recipe, at::Device device, int64_t largestSide) : model(openModel(recipe.model, device)) {
        if (const std::string problem = proveFusedKernels(device); !problem.empty())
            throw std::runtime_error("the fused kernels are off: " + problem);
        model->load(Role::TextEncoder);
        for (const auto& [name, tensor] : encodeAlone(*model, recipe, Prompt{"a photo"}))
            text[name] = tensor.cpu();
        model = openModel(recipe.model, device);
        model->load(Role::Denoiser, placementFor(recipe, MetaModel(recipe)).whileTraining);
        const int64_t side = std::min(largestSide, recipe.resolution.value_or(model->info().resolution));
        size = {side, side};
        latents = randomNormal(model->info().latentShape(size), 0);
    }
};

// Both arguments must outlive the function.
std::function<void()> trainingStep(const Workload& workload, const Recipe& recipe, bool allowsGraphs) {
    const Family& model = *workload.model;
    const auto trainStep = std::make_shared<TrainStep>(
        model, recipe, matchGroups(recipe.groups, model.trainableLayers()), SavedState{}, LossScaler{1024});
    trainStep->allowGraphs(allowsGraphs && model.device().is_cuda() && canReplay(recipe));
    return [&, trainStep, step = int64_t{0}]() mutable {
        ++step;
        std::vector<Example> batch;
        for (int64_t place = 0; place < settled(recipe.microBatch); ++place) {
            Example& example = batch.emplace_back(makeExample(model, workload.latents, "", {recipe.seed, step, place}));
            example.text = workload.text;
            example.cropInfo = {.original = workload.size, .size = workload.size};
        }
        if (const TrainStep::Outcome outcome = trainStep->run(step, batch, 1);
            outcome.skipped() || !outcome.graphProblem.empty())
            throw std::runtime_error("a step was skipped, or not replayed: " + outcome.graphProblem);
    };
}

std::vector<double> compareKernels(const std::vector<std::string>& arguments) {
    RecipeDraft draft;
    draft.addFile(arguments.at(1));
    const Recipe recipe = draft.resolveStored();
    const at::Device device = chooseDevice(arguments.at(2)).device;
    const Workload workload(recipe, device, INT64_MAX);
    const std::function step =
        trainingStep(workload, recipe, /*allowsGraphs=*/false); // A graph would keep its kernels.
    std::vector<double> seconds;
    for (const bool deterministic : {true, false}) {
        chooseKernels(deterministic, recipe.tf32 && device.is_cuda());
        std::ranges::copy(timeSteps(std::stoll(arguments.at(3)), step), std::back_inserter(seconds));
    }
    chooseKernels(isDeterministic(device, recipe), recipe.tf32 && device.is_cuda());
    saveProfile(step, device, arguments.at(4));
    return seconds;
}

Recipe recipeFor(const std::vector<std::string>& arguments) {
    const std::string& job = arguments.at(0);
    RecipeDraft draft;
    draft.addLiteral("model", arguments.at(1), "the benchmark");
    for (const std::string& setting : {"precision=" + arguments.at(3), "micro_batch=" + arguments.at(4)})
        draft.addAssignment(setting);
    const std::map<std::string, const char*> adapted{
        {"flow", "'transformer.*_blocks.*'"},  {"flux3", "['transformer.*_blocks.[0-9]*', '*.mode_blocks.image.*']"},
        {"z-image", "'transformer.layers.*'"}, {"anima", "['transformer.*.attn?.*', 'transformer.*.ff.*']"},
        {"krea2", "'transformer.*'"},          {"qwen21", "'transformer.*_blocks.*'"}};
    draft.addAssignment(job == "full" ? "groups=[{name: full, method: full, match: 'unet.*', lr: 1.0e-6}]"
                                      : concat("groups=[{name: lora, match: ",
                                               adapted.contains(job) ? adapted.at(job) : "'unet.*.attn?.to_*'", "}]"));
    for (const std::string& setting : std::span(arguments).subspan(6))
        draft.addAssignment(setting);
    return draft.resolve("sd");
}

std::vector<double> measure(const std::vector<std::string>& arguments) {
    const std::string& job = arguments.at(0);
    if (job == "kernels")
        return compareKernels(arguments);
    const bool isCounted = arguments.at(2) == testing::standInName;
    if (isCounted)
        testing::registerStandIn();
    const at::Device device = chooseDevice(arguments.at(2)).device;
    const int64_t steps = std::stoll(arguments.at(5));
    const Recipe recipe = recipeFor(arguments);
    chooseKernels(isDeterministic(device, recipe), recipe.tf32 && device.is_cuda());
    if (job == "rate")
        return {matmulFlopsPerSecond(device, recipe.precision)};

    Workload workload(recipe, device, 512);
    if (job == "sample") {
        for (auto& [name, tensor] : workload.text)
            tensor = tensor.to(device);
        const at::NoGradGuard noGradients;
        return timeSteps(steps, [&] {
            const Autocast autocast(device, recipe.precision);
            const at::Tensor time = at::full({1}, 500.0, device);
            workload.model->predictWithGuidance(workload.latents.to(device), time, workload.text, workload.text, 7.5)
                .cpu();
        });
    }

    const std::function step = trainingStep(workload, recipe, /*allowsGraphs=*/!isCounted);
    if (const char* traceFile = std::getenv("BURNISH_TRACE")) {
        step();
        saveProfile(step, device, traceFile);
    }
    if (!isCounted)
        return timeSteps(steps, step);
    step();
    testing::takeStandInWork();
    step();
    const testing::StandInWork work = testing::takeStandInWork();
    return {static_cast<double>(work.operators), static_cast<double>(work.elementwiseBytes)};
}

} // namespace

int main(int count, char** arguments) {
    try {
        std::cout << '[' << join(measure({arguments + 1, arguments + count}), ", ") << "]\n";
    } catch (const std::exception& error) {
        std::cerr << error.what() << '\n';
        return 1;
    }
}
