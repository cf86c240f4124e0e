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
        for (const nlohmann::json& each : object.at("scores")) {
            Scores& scores = bySlot[each.at("sample")];
            for (const auto& [name, member] : scoreFields)
                if (each.contains(name))
                    scores.*member = each[name].get<double>();
            scores.nearestName = each.value("nearest_name", "");
            scores.nearestHash = each.value("nearest_hash", "");
        }
        return bySlot;
    } catch (const std::exception&) {
        return {};
    }
}

fs::path nearestImageFile(const RunFolder& run, const Scores& scores) {
    return run.targetsFolder() / (scores.nearestHash + ".png");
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

void writeTargetCaption(const RunFolder& run, size_t slot, const std::string& caption) {
    createFolder(run.targetsFolder());
    writeDurably(run.targetCaption(slot), caption);
}

void writeTarget(const RunFolder& run, size_t slot, const Image& image, const std::string& caption) {
    writeTargetCaption(run, slot, caption);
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

void writeReferences(const RunFolder& run, size_t slot, const std::vector<Image>& references) {
    for (size_t stale = references.size(); isFile(run.reference(slot, stale)); ++stale)
        removeQuietly(run.reference(slot, stale));
    for (size_t index = 0; index < references.size(); ++index) {
        createFolder(run.targetsFolder());
        writePng(run.reference(slot, index), references[index], {});
    }
}

std::vector<fs::path> referenceFilesOf(const RunFolder& run, size_t slot) {
    std::vector<fs::path> files;
    while (isFile(run.reference(slot, files.size())))
        files.push_back(run.reference(slot, files.size()));
    return files;
}

std::vector<Image> readReferences(const RunFolder& run, size_t slot) {
    std::vector<Image> references;
    for (const fs::path& file : referenceFilesOf(run, slot))
        references.push_back(readImage(file).image);
    return references;
}

std::optional<Image> readNearestImage(const RunFolder& run, const Scores& scores) {
    if (scores.nearestHash.empty() || scores.nearestHash.find_first_not_of("0123456789abcdef") != std::string::npos)
        return std::nullopt;
    try {
        return readImage(nearestImageFile(run, scores)).image;
    } catch (const Error&) {
        return std::nullopt;
    }
}

void writeNearestImage(const RunFolder& run, const Scores& scores, const Image& image) {
    createFolder(run.targetsFolder());
    writePng(nearestImageFile(run, scores), image, {});
}

void writeScores(const RunFolder& run, int64_t step, const StepScores& scores) {
    auto list = nlohmann::ordered_json::array();
    for (const auto& [slot, each] : scores) {
        list.push_back({{"sample", slot}});
        for (const auto& [name, member] : scoreFields)
            if (each.*member)
                list.back()[name] = *(each.*member);
        if (each.nearness)
            list.back().update({{"nearest_name", each.nearestName}, {"nearest_hash", each.nearestHash}});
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
    Scores mean;
    for (const auto& [name, member] : scoreFields) {
        double sum = 0;
        double count = 0;
        for (const auto& [slot, each] : scores) {
            sum += (each.*member).value_or(0);
            count += each.*member ? 1 : 0;
        }
        if (count > 0)
            mean.*member = sum / count;
    }
    return mean;
}

std::optional<double> highestNearness(const StepScores& scores) {
    std::optional<double> highest;
    for (const auto& [slot, each] : scores)
        highest = std::max(highest, each.nearness);
    return highest;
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
    for (SavedSample& sample : samples) {
        if (scores.contains(sample.slot))
            sample.scores = scores.at(sample.slot);
        sample.nearestImage = readNearestImage(run, sample.scores);
    }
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
