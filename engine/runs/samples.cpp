#include "runs/samples.h"

#include "core/error.h"
#include "core/hash.h"
#include "formats/json_file.h"

#include <algorithm>
#include <ranges>

namespace burnish {
namespace {

StepScores readScores(const RunFolder& run, int64_t step) {
    try {
        StepScores bySlot;
        const nlohmann::json object = readJsonObject(run.scores(step));
        for (const nlohmann::json& each : object.at("scores"))
            bySlot[each.at("sample")] = {each.at("psnr"), each.at("ssim"),
                                         each.contains("lpips") ? std::optional(each["lpips"].get<double>())
                                                                : std::nullopt};
        return bySlot;
    } catch (const std::exception&) {
        return {};
    }
}

constexpr const char* captionHashKey = "caption_hash";

std::string hashOfCaption(const std::string& caption) {
    return Hasher().add(caption).hex();
}

void restoreCaption(PngText& text, const std::string& caption) {
    if (text.extract(captionHashKey).mapped() == hashOfCaption(caption))
        text["prompt"] = caption;
}

} // namespace

void writeTarget(const RunFolder& run, size_t slot, const Image& image, const std::string& caption) {
    createFolder(run.targetsFolder());
    writeDurably(run.targetCaption(slot), caption);
    writePng(run.target(slot), image, {});
}

std::string readTargetCaption(const RunFolder& run, size_t slot) {
    if (isFile(run.targetCaption(slot)))
        return readFile(run.targetCaption(slot), UINT32_MAX);
    return isFile(run.target(slot)) ? readImage(run.target(slot)).text["prompt"] : ""; // As in run format 1.
}

PngText withCaptionHashed(PngText text) {
    text[captionHashKey] = hashOfCaption(text.extract("prompt").mapped());
    return text;
}

void writeScores(const RunFolder& run, int64_t step, const StepScores& scores) {
    auto list = nlohmann::ordered_json::array();
    for (const auto& [slot, each] : scores) {
        list.push_back({{"sample", slot}, {"psnr", each.psnr}, {"ssim", each.ssim}});
        if (each.lpips)
            list.back()["lpips"] = *each.lpips;
    }
    writeJson(run.scores(step), {{"scores", list}});
}

ScoreHistory readScoreHistory(const RunFolder& run) {
    ScoreHistory history;
    for (const auto& [step, folder] : run.sampleFolders())
        if (StepScores bySlot = readScores(run, step); !bySlot.empty())
            history[step] = std::move(bySlot);
    return history;
}

Scores meanOf(const StepScores& scores) {
    const auto count = static_cast<double>(scores.size());
    Scores mean{.lpips = 0};
    for (const auto& [slot, each] : scores)
        mean = {mean.psnr + each.psnr / count, mean.ssim + each.ssim / count,
                mean.lpips && each.lpips ? std::optional(*mean.lpips + *each.lpips / count) : std::nullopt};
    return mean;
}

std::vector<SavedSample> readSamples(const RunFolder& run, int64_t step, size_t firstSlot, size_t slotLimit) {
    std::vector<SavedSample> samples;
    for (size_t slot = firstSlot; slot < slotLimit && isFile(run.sample(step, slot)); ++slot) {
        try {
            ImageFile file = readImage(run.sample(step, slot));
            if (file.text.contains(captionHashKey))
                restoreCaption(file.text, readTargetCaption(run, slot));
            samples.push_back({step, slot, std::move(file)});
        } catch (const Error&) {
            break;
        }
    }
    const StepScores scores = samples.empty() ? StepScores() : readScores(run, step); // Written before the images.
    for (SavedSample& sample : samples)
        if (scores.contains(sample.slot))
            sample.scores = scores.at(sample.slot);
    return samples;
}

std::vector<SavedSample> newestSamples(const RunFolder& run) {
    std::vector<SavedSample> newest;
    const auto folders = run.sampleFolders();
    for (const int64_t step : folders | std::views::keys | std::views::reverse | std::views::take(2))
        std::ranges::move(readSamples(run, step, newest.size()), std::back_inserter(newest));
    return newest;
}

} // namespace burnish
