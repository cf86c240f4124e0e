#include "runs/manifest.h"

#include "adapters/adapter_shapes.h"
#include "core/error.h"
#include "core/hash.h"
#include "core/installation.h"
#include "core/text.h"
#include "formats/json_file.h"
#include "runs/format_version.h"

namespace burnish {
namespace {

using Json = nlohmann::ordered_json;

constexpr const char* damageRemedy = "Use an earlier checkpoint, or restore this one from a copy.";

Error damaged(const fs::path& file, const std::string& cause) {
    return {ErrorKind::Damage, concat(file, " is damaged: ", cause, "."), damageRemedy};
}

// A file that opens but fails partway counts as damaged.
Error asDamage(const Error& error) {
    return {ErrorKind::Damage, "The checkpoint is damaged. " + error.problem(), damageRemedy};
}

// Hashes the canonical JSON, so that spacing and the order of keys do not count.
std::string checksumOf(nlohmann::json manifest) {
    manifest.erase("checksum");
    return Hasher().add(manifest.dump()).hex();
}

Manifest parse(const nlohmann::json& json) {
    const nlohmann::json& position = json.at("position");
    const nlohmann::json& numerics = json.at("arithmetic");
    Manifest manifest{
        .format = json.at("format"),
        .runId = json.at("run"),
        .savedAt = json.at("saved_at"),
        .step = json.at("step"),
        .totalSteps = json.at("steps"),
        .position = {position.at("epoch"), position.at("place")},
        .epochItems = position.at("of"),
        .orderFingerprint = position.at("order"),
        .loss = json.at("loss"),
        .holdsOut = json.value("/recipe/validate/hold_out"_json_pointer, 0.0) > 0,
        .changed = json.value("changed", true),
        .parent = parentFromJson(json.at("parent")),
        .trainedParameters = json.at("trained_values"),
        .adaptersOnly = json.at("adapters_only"),
        .recipe = json.at("recipe").dump(),
        .baseFingerprints = json.at("fingerprints").at("base"),
        .dataFingerprint = json.at("fingerprints").at("data"),
        .numerics = {numerics.at("device"), numerics.at("processor_features"), numerics.at("libtorch"),
                     numerics.at("threads"), numerics.at("build"), numerics.at("devices_asked"),
                     numerics.value("workers", 1), numerics.value("fused_kernels", true)},
    };
    if (numerics.contains("plain_layers"))
        manifest.plainLayers = numerics.at("plain_layers").get<std::vector<std::string>>();
    if (json.contains("val_loss") && !json["val_loss"].is_null())
        manifest.validation = {json["val_loss"], json.at("val_set")};
    if (const nlohmann::json& scaler = json.at("loss_scaler"); !scaler.is_null())
        manifest.scaler = {scaler.at("scale"), scaler.at("good_steps")};
    for (const nlohmann::json& change : json.at("changes"))
        manifest.changes.push_back(
            {change.at("step"), {change.at("key"), change.at("a").dump(), change.at("b").dump()}});
    for (const auto& [layer, adapter] : json.at("adapters").items())
        manifest.adapters[layer] = {adapter.at("rank"), adapter.at("alpha"), methodSpec(adapter.at("method"))};
    for (const auto& [name, file] : json.at("files").items())
        manifest.files[name] = {file.at("bytes"), file.at("xxh128")};
    return manifest;
}

Json toJson(const Manifest& manifest) {
    const NumericsFingerprint& numerics = manifest.numerics;
    Json json{
        {"format", runFormat},
        {"burnish", version()},
        {"run", manifest.runId},
        {"saved_at", manifest.savedAt},
        {"step", manifest.step},
        {"steps", manifest.totalSteps},
        {"position",
         {{"epoch", manifest.position.epoch},
          {"place", manifest.position.index},
          {"of", manifest.epochItems},
          {"order", manifest.orderFingerprint}}},
        {"loss", manifest.loss},
        {"val_loss", nullptr},
        {"val_set", nullptr},
        {"changed", manifest.changed},
        {"parent", parentToJson(manifest.parent)},
        {"trained_values", manifest.trainedParameters},
        {"adapters_only", manifest.adaptersOnly},
        {"fingerprints", {{"base", manifest.baseFingerprints}, {"data", manifest.dataFingerprint}}},
        {"arithmetic",
         {{"device", numerics.device},
          {"processor_features", numerics.processorFeatures},
          {"libtorch", numerics.libTorch},
          {"threads", numerics.threads},
          {"build", numerics.build},
          {"devices_asked", numerics.requestedDevices},
          {"workers", numerics.workers},
          {"fused_kernels", numerics.usesFusedKernels}}},
        {"loss_scaler", nullptr},
        {"changes", Json::array()},
        {"files", Json::object()},
        {"recipe", Json::parse(manifest.recipe)},
        {"adapters", Json::object()},
    };
    if (manifest.validation)
        json.update({{"val_loss", manifest.validation->loss}, {"val_set", manifest.validation->set}});
    if (manifest.plainLayers)
        json["arithmetic"]["plain_layers"] = *manifest.plainLayers;
    if (manifest.scaler)
        json["loss_scaler"] = {{"scale", manifest.scaler->scale}, {"good_steps", manifest.scaler->goodSteps}};
    for (const auto& [step, setting] : manifest.changes)
        json["changes"].push_back({{"step", step},
                                   {"key", setting.key},
                                   {"a", Json::parse(setting.before)},
                                   {"b", Json::parse(setting.after)}});
    for (const auto& [name, file] : manifest.files)
        json["files"][name] = {{"bytes", file.bytes}, {"xxh128", file.checksum}};
    for (const auto& [layer, adapter] : manifest.adapters)
        json["adapters"][layer] = {{"method", adapter.method->key}, {"rank", adapter.rank}, {"alpha", adapter.alpha}};
    return json;
}

// A missing file is damage. A permission error is not, and is reported as such.
uint64_t requireFileSize(const fs::path& path) {
    std::error_code ignored;
    if (fs::status(path, ignored).type() == fs::file_type::not_found)
        throw damaged(path, "it is missing");
    return File(path, File::Mode::Read).size();
}

Manifest readChecked(const fs::path& path) {
    requireFileSize(path);
    nlohmann::json json;
    try {
        json = readJsonObject(path);
    } catch (const Error& error) {
        throw asDamage(error);
    }
    if (statesNewerFormat(json))
        throw NewerFormat(path.parent_path());
    try {
        if (json.at("checksum") != checksumOf(json))
            throw damaged(path, "its checksum has changed");
        return parse(json);
    } catch (const nlohmann::json::exception&) {
        throw damaged(path, "a field is missing or of the wrong type");
    }
}

} // namespace

uint64_t Manifest::totalBytes() const {
    uint64_t bytes = 0;
    for (const auto& [name, file] : files)
        bytes += file.bytes;
    return bytes;
}

double Manifest::epochs() const {
    return static_cast<double>(position.epoch) + static_cast<double>(position.index) / static_cast<double>(epochItems);
}

RecipeDraft Manifest::draft() const {
    RecipeDraft draft;
    draft.addText(recipe, "The checkpoint's recipe");
    return draft;
}

void writeManifest(const fs::path& checkpoint, const Manifest& manifest) {
    Json json = toJson(manifest);
    json["checksum"] = checksumOf(nlohmann::json::parse(compactJson(json)));
    writeJson(checkpoint / manifestName, json);
}

Manifest readManifest(const fs::path& checkpoint) {
    const fs::path path = checkpoint / manifestName;
    Manifest manifest = readChecked(path);
    if (const auto run = RunFolder::containing(checkpoint); run && run->checkpoint(manifest.step) != checkpoint)
        throw damaged(path, concat("it is of step ", manifest.step, ", not of the step in its folder's name"));
    if (!manifest.files.contains(weightsName))
        throw damaged(path, "it lists no weights");
    for (const auto& [name, file] : manifest.files) {
        if (fs::path(name).has_parent_path())
            throw damaged(path, "it lists a file outside its folder");
        if (const uint64_t bytes = requireFileSize(checkpoint / name); bytes != file.bytes)
            throw damaged(checkpoint / name, concat("it holds ", bytes, " bytes in place of ", file.bytes));
    }
    return manifest;
}

void verifyChecksums(const fs::path& checkpoint, const Manifest& manifest, const std::function<void()>& onChunk) {
    for (const auto& [name, file] : manifest.files) {
        std::string checksum;
        try {
            checksum = hashOfFile(checkpoint / name, onChunk);
        } catch (const Error& error) {
            throw asDamage(error);
        }
        if (checksum != file.checksum)
            throw damaged(checkpoint / name, "its checksum has changed");
    }
}

void Verifier::verify(const fs::path& checkpoint, const Manifest& manifest, const std::function<void()>& onChunk) {
    const auto isUnchanged = [&](const auto& file) {
        return m_verifiedFiles[checkpoint / file.first] == stampOf(checkpoint / file.first);
    };
    if (!std::ranges::all_of(manifest.files, isUnchanged))
        verifyChecksums(checkpoint, manifest, onChunk);
    trust(checkpoint, manifest);
}

void Verifier::trust(const fs::path& checkpoint, const Manifest& manifest) {
    for (const auto& [name, file] : manifest.files)
        m_verifiedFiles[checkpoint / name] = stampOf(checkpoint / name);
}

} // namespace burnish
