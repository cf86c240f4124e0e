#include "runs/manifest.h"

#include "core/error.h"
#include "core/hash.h"
#include "core/installation.h"
#include "core/text.h"
#include "formats/json_file.h"

namespace burnish {
namespace {

using Json = nlohmann::ordered_json;

constexpr int formatVersion = 1;

Error damaged(const fs::path& file, const std::string& cause) {
    return badInput(concat(file, " is damaged: ", cause, "."),
                    "Use an earlier checkpoint, or restore this one from a copy.");
}

Manifest parse(const nlohmann::json& json) {
    const nlohmann::json& arithmetic = json.at("arithmetic");
    Manifest manifest{
        .step = json.at("step"),
        .position = {json.at("position").at("epoch"), json.at("position").at("place")},
        .trainedValues = json.at("trained_values"),
        .recipe = json.at("recipe").dump(),
        .baseFingerprints = json.at("fingerprints").at("base"),
        .dataFingerprint = json.at("fingerprints").at("data"),
        .arithmetic = {arithmetic.at("device"), arithmetic.at("processor_features"), arithmetic.at("libtorch"),
                       arithmetic.at("threads")},
    };
    for (const auto& [layer, adapter] : json.at("adapters").items())
        manifest.adapters[layer] = {adapter.at("rank"), adapter.at("alpha")};
    for (const auto& [name, file] : json.at("files").items())
        manifest.files[name] = {file.at("bytes"), file.at("xxh128")};
    return manifest;
}

std::string checksumOf(const fs::path& path) {
    constexpr uint64_t chunkBytes = 1024UL * 1024;
    const File file(path, File::Mode::Read);
    const uint64_t size = file.size();
    Hasher hasher;
    std::string chunk;
    for (uint64_t offset = 0; offset < size; offset += chunk.size()) {
        chunk.resize(std::min(chunkBytes, size - offset));
        file.read(offset, chunk);
        hasher.add(chunk);
    }
    return hasher.hex();
}

} // namespace

uint64_t Manifest::totalBytes() const {
    uint64_t bytes = 0;
    for (const auto& [name, file] : files)
        bytes += file.bytes;
    return bytes;
}

void writeManifest(const fs::path& checkpoint, const Manifest& manifest) {
    Json adapters = Json::object();
    for (const auto& [layer, adapter] : manifest.adapters)
        adapters[layer] = {{"method", "lora"}, {"rank", adapter.rank}, {"alpha", adapter.alpha}};
    Json files = Json::object();
    for (const auto& [name, file] : manifest.files)
        files[name] = {{"bytes", file.bytes}, {"xxh128", file.checksum}};
    const Arithmetic& arithmetic = manifest.arithmetic;

    writeJson(checkpoint / manifestName,
              {
                  {"format", formatVersion},
                  {"burnish", version()},
                  {"step", manifest.step},
                  {"position", {{"epoch", manifest.position.epoch}, {"place", manifest.position.place}}},
                  {"parent", nullptr},
                  {"trained_values", manifest.trainedValues},
                  {"fingerprints", {{"base", manifest.baseFingerprints}, {"data", manifest.dataFingerprint}}},
                  {"arithmetic",
                   {{"device", arithmetic.device},
                    {"processor_features", arithmetic.processorFeatures},
                    {"libtorch", arithmetic.libTorch},
                    {"threads", arithmetic.threads}}},
                  {"files", files},
                  {"recipe", Json::parse(manifest.recipe)},
                  {"adapters", adapters},
              });
}

Manifest readManifest(const fs::path& checkpoint) {
    const fs::path path = checkpoint / manifestName;
    const nlohmann::json json = readJsonObject(path);
    Manifest manifest;
    try {
        if (json.at("format").get<int>() > formatVersion)
            throw badInput(concat(path, " has format ", json.at("format").dump(), ", which a newer Burnish wrote."),
                           "Update Burnish to open it.");
        manifest = parse(json);
    } catch (const nlohmann::json::exception&) {
        throw damaged(path, "a field is missing or of the wrong type");
    }

    if (!manifest.files.contains(weightsName))
        throw damaged(path, "it lists no weights");
    for (const auto& [name, file] : manifest.files) {
        if (fs::path(name).has_parent_path())
            throw damaged(path, "it lists a file outside its folder");
        if (const uint64_t bytes = File(checkpoint / name, File::Mode::Read).size(); bytes != file.bytes)
            throw damaged(checkpoint / name, concat("it holds ", bytes, " bytes in place of ", file.bytes));
    }
    return manifest;
}

void verifyChecksums(const fs::path& checkpoint, const Manifest& manifest) {
    for (const auto& [name, file] : manifest.files)
        if (checksumOf(checkpoint / name) != file.checksum)
            throw damaged(checkpoint / name, "its checksum has changed");
}

} // namespace burnish
