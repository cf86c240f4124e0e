#pragma once

#include "remote/protocol.h"

#include <nlohmann/json.hpp>

// The protocol as bytes. A frame is a length and compressed CBOR, which unlike JSON holds any file's name.
namespace burnish {

std::string frameOf(const nlohmann::json& message);
// Removes the first frame from `bytes`, if it is whole.
std::optional<nlohmann::json> takeFrame(std::string_view& bytes);
nlohmann::json readFrameFile(const fs::path& file);

} // namespace burnish

// NOLINTBEGIN(readability-identifier-naming): nlohmann's names.
namespace nlohmann {

template <class Value>
struct adl_serializer<std::optional<Value>> {
    static void to_json(json& message, const std::optional<Value>& value) { message = value ? json(*value) : json(); }
    static std::optional<Value> from_json(const json& message) {
        return message.is_null() ? std::nullopt : std::optional(message.get<Value>());
    }
};

template <class Value>
struct adl_serializer<std::shared_ptr<const Value>> {
    static void to_json(json& message, const std::shared_ptr<const Value>& value) {
        message = value ? json(*value) : json();
    }
    static std::shared_ptr<const Value> from_json(const json& message) {
        return message.is_null() ? nullptr : std::make_shared<const Value>(message.get<Value>());
    }
};

template <class... Kinds>
struct adl_serializer<std::variant<Kinds...>> {
    using Any = std::variant<Kinds...>;

    static void to_json(json& message, const Any& any) {
        message = json::array({any.index(), std::visit([](const auto& kind) { return json(kind); }, any)});
    }
    static Any from_json(const json& message) {
        static constexpr std::array readers{+[](const json& kind) { return Any(kind.get<Kinds>()); }...};
        return readers.at(message.at(0).get<size_t>())(message.at(1));
    }
};

template <class Empty>
    requires std::is_empty_v<Empty> && std::is_aggregate_v<Empty>
struct adl_serializer<Empty> {
    static void to_json(json& message, const Empty&) { message = nullptr; }
    static Empty from_json(const json&) { return {}; }
};

template <>
struct adl_serializer<burnish::Error> {
    static void to_json(json& message, const burnish::Error& error);
    static burnish::Error from_json(const json& message);
};

template <>
struct adl_serializer<burnish::SaveFailed> {
    static void to_json(json& message, const burnish::SaveFailed& failed) {
        message = json::array({failed.step, failed.error});
    }
    static burnish::SaveFailed from_json(const json& message) {
        return {message.at(0), message.at(1).get<burnish::Error>()};
    }
};

template <>
struct adl_serializer<burnish::RunFailed> {
    static void to_json(json& message, const burnish::RunFailed& failed) { message = failed.error; }
    static burnish::RunFailed from_json(const json& message) { return {message.get<burnish::Error>()}; }
};

} // namespace nlohmann
// NOLINTEND(readability-identifier-naming)

// Sends these fields. The binding fails to compile once the struct has a field that is not listed.
#define WIRE_FIELDS(Type, ...)                                                                                         \
    inline void to_json(nlohmann::json& message, const Type& whole) {                                                  \
        const auto& [__VA_ARGS__] = whole;                                                                             \
        message = writeFields(__VA_ARGS__);                                                                            \
    }                                                                                                                  \
    inline void from_json(const nlohmann::json& message, Type& whole) {                                                \
        auto& [__VA_ARGS__] = whole;                                                                                   \
        readFields(message, __VA_ARGS__);                                                                              \
    }

namespace burnish {

// Not through a tuple, which nlohmann turns into an object if it holds only pairs that begin with a string.
template <class... Fields>
nlohmann::json writeFields(const Fields&... fields) {
    return nlohmann::json::array({nlohmann::json(fields)...});
}

template <class... Fields>
void readFields(const nlohmann::json& message, Fields&... fields) {
    size_t index = 0;
    ((fields = message.at(index++).template get<Fields>()), ...);
}

namespace notices {
WIRE_FIELDS(Relayed, text, isWarning)
}

WIRE_FIELDS(Size, width, height)
WIRE_FIELDS(FileStamp, bytes, modified)
WIRE_FIELDS(DataFile, path, name, stamp, changeTime, container, offset)
WIRE_FIELDS(PerceptualHash, pattern, colours)
WIRE_FIELDS(ImageInfo, hash, size, perceptualHash)
WIRE_FIELDS(CaptionSyntax, lines, wildcards, keepSeparator, secondarySeparator, trigger)
WIRE_FIELDS(ImageSettings, repeats, fallback, prefix, suffix, flip, randomCrop, isRegularisation, masks, maskFolder,
            syntax)
WIRE_FIELDS(DatasetImage, file, info, text, captionFile, imageSettings, source, leftOut, heldOut, maskFile, maskHash,
            captionError, isFormat1, references)
WIRE_FIELDS(Problem, name, sentences, isCaptionError)
WIRE_FIELDS(UnpairedImage, file, isReference)
WIRE_FIELDS(Findings, problems, notes, systemFiles, otherFiles, unpaired)
WIRE_FIELDS(RecipeDraft::Layer, kind, key, text, origin, folder, home)

WIRE_FIELDS(DeviceChosen, name, reason)
WIRE_FIELDS(StageReached, activity, done, total)
WIRE_FIELDS(SettingChange, key, before, after)
WIRE_FIELDS(LearningRatePoint, step, rate)
WIRE_FIELDS(ResumeChangesFound, step, settings, dataEdits, plannedLearningRates, newLearningRates)
WIRE_FIELDS(RunEnded, step, ending, byAnotherWorker)
WIRE_FIELDS(JobStarted, summary)
WIRE_FIELDS(StepSaved, step)
WIRE_FIELDS(Answer, proceed, otherFolder)
WIRE_FIELDS(TrainerCommand, kind, prompt)

WIRE_FIELDS(Hello, protocol, version, build)
WIRE_FIELDS(RemoteGpu, name, bytes)
WIRE_FIELDS(HostDevices, gpus, reason, cudaBytes)
WIRE_FIELDS(HostCheckpoint, step, isPinned, adaptersOnly)
WIRE_FIELDS(JobRequest, draft, images, findings, runName, from, devices, stopAt, isNamedByFolder, weightsOnly,
            interactive, slots, picksSlot, isQueued)
WIRE_FIELDS(JobStatus, exists, isAlive, events, eventBytes, metrics, hasRun, recipe, record, checkpoints, lastLogLine)
WIRE_FIELDS(JobOwner, client, mirror)
WIRE_FIELDS(UnsyncedJob, id, owner, isAlive)
WIRE_FIELDS(FindMissingImages, hashes)
WIRE_FIELDS(PrepareJob, id, runName, client, step)
WIRE_FIELDS(StartJob, id, owner, request, token)
WIRE_FIELDS(PollJob, id, runName, eventBytes, metricsBytes, commands, fetchedStep)
WIRE_FIELDS(WithdrawJobs, ids)
WIRE_FIELDS(ReleaseJob, id)

} // namespace burnish
