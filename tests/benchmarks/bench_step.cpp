// Burnish's side of speed.py: prints the seconds of each step as a JSON list. It needs no Qt.
//   bench_step lora|full|sample|flow MODEL DEVICE fp32|bf16|fp16 BATCH STEPS
//   bench_step rate - DEVICE fp32|bf16|fp16 1 1     prints the rate of matrix products instead

#include "compute/determinism.h"
#include "compute/device.h"
#include "compute/device_lease.h"
#include "compute/precision.h"
#include "compute/product_rate.h"
#include "compute/random.h"
#include "core/stopwatch.h"
#include "core/text.h"
#include "train/learner.h"

#include <ATen/ATen.h>
#include <ATen/core/grad_mode.h>
#include <iostream>

using namespace burnish;

namespace {

std::vector<double> timeSteps(int64_t steps, const std::function<void(int64_t)>& step) {
    std::vector<double> seconds;
    for (int64_t number = 1; number <= steps; ++number) {
        const Stopwatch stopwatch;
        step(number);
        seconds.push_back(stopwatch.seconds());
    }
    return seconds;
}

// As in the peer's process, only the denoiser is in memory.
Conditioning encodeOnce(const Recipe& recipe, at::Device device) {
    const std::unique_ptr<Family> model = openModel(recipe.model, device);
    model->load(Role::TextEncoder);
    return encodeAlone(*model, recipe, "a photo");
}

std::vector<double> measure(const std::vector<std::string>& arguments) {
    const std::string& job = arguments.at(0);
    const at::Device device = chooseDevice(arguments.at(2)).device;
    Recipe recipe{.model = {.base = arguments.at(1)}, .microBatch = std::stoll(arguments.at(4))};
    recipe.precision = std::map<std::string, Precision>{
        {"fp32", Precision::Fp32},
        {"bf16", Precision::Bf16},
        {"fp16",
         Precision::Fp16}}.at(arguments.at(3));
    const int64_t steps = std::stoll(arguments.at(5));
    chooseKernels(isDeterministic(device, recipe), recipe.tf32 && device.is_cuda());
    if (job == "rate")
        return {productRate(device, recipe.precision)};

    Conditioning text = encodeOnce(recipe, device);
    const std::unique_ptr<Family> model = openModel(recipe.model, device);
    model->load(Role::Denoiser);
    const int64_t side = std::min<int64_t>(512, model->facts().resolution);
    const at::Tensor latents = drawNormal(model->facts().latentShape({side, side}), 0);
    if (job == "sample") {
        const at::NoGradGuard noGradients;
        return timeSteps(steps, [&](int64_t) {
            const Autocast autocast(device, recipe.precision);
            model->guide(latents.to(device), at::full({1}, 500.0, device), text, text, 7.5).cpu();
        });
    }

    for (auto& [name, tensor] : text)
        tensor = tensor.cpu();
    recipe.groups = {
        job == "full" ? Group{.name = job, .method = Method::Full, .match = {"unet.*"}, .learningRate = 1e-6}
                      : Group{.name = job, .match = {job == "flow" ? "transformer.*_blocks.*" : "unet.*.attn?.to_*"}}};
    Learner learner(*model, recipe, matchGroups(recipe.groups, model->trainableLayers()), {}, LossScaler{1024});
    return timeSteps(steps, [&](int64_t step) {
        std::vector<Example> batch;
        for (int64_t place = 0; place < settled(recipe.microBatch); ++place)
            batch.emplace_back(drawExample(*model, latents, "", {recipe.seed, step, place})).text = text;
        if (learner.learn(step, batch, 1).skipped())
            throw std::runtime_error("a step was skipped");
    });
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
