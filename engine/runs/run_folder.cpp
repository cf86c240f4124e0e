#include "runs/run_folder.h"

#include "core/client_files.h"
#include "core/error.h"
#include "core/folder_descriptor.h"
#include "core/text.h"
#include "formats/json_file.h"
#include "recipe/run_name.h"
#include "runs/format_version.h"

#include <charconv>
#include <chrono>

namespace burnish {
namespace {

constexpr std::string_view stepPrefix = "step-";
constexpr uint64_t maxNameFileBytes = 1024;

std::string stepName(int64_t step) {
    return concat(stepPrefix, zeroPadded(step, 8));
}

std::optional<int64_t> stepOf(const fs::path& folder) {
    const std::string name = folder.filename();
    int64_t step = 0;
    if (name.starts_with(stepPrefix))
        std::from_chars(name.data() + stepPrefix.size(), name.data() + name.size(), step);
    return name == stepName(step) ? std::optional(step) : std::nullopt;
}

std::string slotName(size_t slot) {
    return zeroPadded(static_cast<int64_t>(slot), 2) + ".png";
}

std::map<int64_t, fs::path> stepFolders(const fs::path& parent) {
    std::map<int64_t, fs::path> folders;
    for (const fs::path& entry : entriesOf(parent))
        if (const auto step = stepOf(entry))
            folders[*step] = entry;
    return folders;
}

std::vector<DatasetImage> referencesFromJson(const nlohmann::json& list) {
    std::vector<DatasetImage> references;
    for (const nlohmann::json& each : list)
        references.push_back(
            {.file = {.path = each.at("path")}, .info = {each.at("hash"), {each.at("width"), each.at("height")}}});
    return references;
}

nlohmann::ordered_json referencesToJson(const std::vector<DatasetImage>& references) {
    auto list = nlohmann::ordered_json::array();
    for (const DatasetImage& each : references)
        list.push_back({{"path", each.file.path},
                        {"hash", each.info.hash},
                        {"width", each.info.size.width},
                        {"height", each.info.size.height}});
    return list;
}

} // namespace

std::optional<RunFolder> RunFolder::containing(const fs::path& checkpoint) {
    const RunFolder run{checkpoint.parent_path().parent_path()};
    const auto step = stepOf(checkpoint);
    return step && run.exists() && run.checkpoint(*step) == checkpoint ? std::optional(run) : std::nullopt;
}

std::string RunFolder::remoteMachine() const {
    try {
        const nlohmann::json link = isFile(remoteLink()) ? readJsonObject(remoteLink()) : nlohmann::json::object();
        return link.value("synced", true) ? "" : link.value("machine", "");
    } catch (const std::exception&) {
        return ""; // A resume reports it.
    }
}

std::string RunFolder::name() const {
    if (stampOf(nameFile()).bytes <= maxNameFileBytes && isFile(nameFile()))
        if (std::string given(trimmed(readFile(nameFile(), maxNameFileBytes))); isRunName(given))
            return given;
    return fs::path(withRealPaths(root)).filename();
}

void RunFolder::rename(const std::string& newName) const {
    if (!isRunName(newName))
        throw badInput(concat("A run cannot be named `", newName, "`."), concat("The name must be ", runNameRule, "."));
    const std::string oldStart = concat(name(), "-", stepPrefix);
    writeDurably(nameFile(), newName + "\n");
    for (const fs::path& file : entriesOf(exportsFolder()))
        if (const std::string old = file.filename(); old.starts_with(oldStart))
            if (const fs::path renamed =
                    exportsFolder() / concat(newName, "-", stepPrefix, old.substr(oldStart.size()));
                !fs::exists(renamed))
                renamePath(file, renamed);
}

fs::path RunFolder::checkpoint(int64_t step) const {
    return checkpointsFolder() / stepName(step);
}

fs::path RunFolder::exportOf(int64_t step) const {
    return exportsFolder() / concat(name(), "-", stepName(step), ".safetensors");
}

fs::path RunFolder::sample(int64_t step, size_t slot) const {
    return samplesFolder() / stepName(step) / slotName(slot);
}

fs::path RunFolder::scores(int64_t step) const {
    return samplesFolder() / stepName(step) / "scores.json";
}

fs::path RunFolder::target(size_t slot) const {
    return targetsFolder() / slotName(slot);
}

fs::path RunFolder::reference(size_t slot, size_t index) const {
    return target(slot).replace_extension() += concat("-reference-", index, ".png");
}

fs::path RunFolder::editSheet(int64_t step, size_t slot) const {
    return sample(step, slot).replace_extension() += "-edit.png";
}

std::map<int64_t, fs::path> RunFolder::checkpoints() const {
    return stepFolders(checkpointsFolder());
}

std::map<int64_t, fs::path> RunFolder::sampleFolders() const {
    return stepFolders(samplesFolder());
}

RunRecord RunFolder::readRecord() const {
    const nlohmann::json json = readJsonObject(record());
    try {
        return {json.at("id"), json.at("started_at"), json.at("steps"), parentFromJson(json.at("parent")),
                json.value("first_step", int64_t{0})};
    } catch (const nlohmann::json::exception&) {
        throw badInput(concat(record(), " is damaged: a field is missing or of the wrong type."),
                       "Restore it from a copy, or resume one of the checkpoints into a new folder.");
    }
}

void RunFolder::writeRecord(const RunRecord& record) const {
    writeJson(this->record(), {{"format", runFormat},
                               {"id", record.id},
                               {"started_at", record.startedAt},
                               {"steps", record.totalSteps},
                               {"parent", parentToJson(record.parent)},
                               {"first_step", record.firstStep}});
}

fs::path enclosingRun(fs::path folder) {
    for (; folder.has_relative_path(); folder = folder.parent_path())
        if (isRun(folder))
            return folder;
    return {};
}

RunFolder requireRun(const fs::path& path) {
    RunFolder run{resolvePath(path)};
    if (!run.exists())
        throw badInput(concat(run.root, " is not a run."), "Give a folder that holds run.yaml and run.json.");
    requireKnownFormat(run);
    return run;
}

int64_t secondsSince1970() {
    return std::chrono::system_clock::to_time_t(std::chrono::system_clock::now());
}

// data.json holds the final captions, so they are read back literally.
Dataset RunFolder::readData() const {
    try {
        Dataset dataset;
        const nlohmann::json json = readJsonObject(data());
        for (const nlohmann::json& image : json.at("pictures"))
            dataset.images.push_back({
                .file = {.path = image.at("path"), .stamp = {image.at("bytes"), image.at("modified")}},
                .info = {image.at("hash"), {image.at("width"), image.at("height")}},
                .text = image.at("caption"),
                .imageSettings = {.repeats = image.at("repeats"),
                                  .flip = image.value("flip", false),
                                  .randomCrop = image.value("random_crop", false),
                                  .isRegularisation = image.value("prior", false),
                                  .syntax = literalSyntax()},
                .heldOut = image.value("held_out", false),
                .maskHash = image.value("mask", ""),
                .isFormat1 = image.value("format", 1) == 1,
                .references = referencesFromJson(image.value("references", nlohmann::json::array())),
            });
        return dataset;
    } catch (const std::exception&) {
        return {};
    }
}

void RunFolder::writeData(const Dataset& dataset) const {
    auto images = nlohmann::ordered_json::array();
    for (const DatasetImage& image : dataset.images)
        images.push_back({{"path", image.file.path},
                          {"hash", image.info.hash},
                          {"caption", join(image.captions(), "\n")},
                          {"repeats", image.imageSettings.repeats},
                          {"flip", image.imageSettings.flip},
                          {"random_crop", image.imageSettings.randomCrop},
                          {"held_out", image.heldOut},
                          {"prior", image.imageSettings.isRegularisation},
                          {"mask", image.maskHash},
                          {"references", referencesToJson(image.references)},
                          {"width", image.info.size.width},
                          {"height", image.info.size.height},
                          {"bytes", image.file.stamp.bytes},
                          {"modified", image.file.stamp.modified},
                          {"format", image.isFormat1 ? 1 : 2}});
    writeJson(data(), {{"pictures", std::move(images)}});
}

nlohmann::ordered_json parentToJson(const std::optional<Parent>& parent) {
    if (!parent)
        return nullptr;
    return {{"run", parent->runId},
            {"step", parent->step},
            {"path", toClientPath(parent->checkpoint).string()},
            {"weights_only", parent->weightsOnly}};
}

std::optional<Parent> parentFromJson(const nlohmann::json& json) {
    if (json.is_null())
        return std::nullopt;
    return Parent{json.at("run"), json.at("step"), toHostPath(json.at("path").get<std::string>()),
                  json.at("weights_only")};
}

} // namespace burnish
