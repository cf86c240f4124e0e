#include "remote/inputs.h"

#include "core/hash.h"
#include "core/hub_cache.h"
#include "core/installation.h"
#include "core/text.h"
#include "hub/model_headers.h"
#include "hub/needed_files.h"
#include "models/files/adapter_files.h"
#include "models/files/single_file.h"

namespace burnish {
namespace {

constexpr uint64_t batchBytes = 256UL << 20U;
constexpr uint64_t maxIndexBytes = 64UL << 20U;

bool isOnThisMachine(const std::string& source) {
    return source.starts_with('/');
}

std::set<std::string> visibleFilesIn(const fs::path& folder) {
    std::set<std::string> names;
    for (auto entry = fs::recursive_directory_iterator(folder, fs::directory_options::follow_directory_symlink |
                                                                   fs::directory_options::skip_permission_denied);
         entry != fs::end(entry); ++entry) {
        if (entry->path().filename().native().starts_with('.'))
            entry.disable_recursion_pending();
        else if (isFile(entry->path()))
            names.insert(entry->path().lexically_relative(folder));
    }
    return names;
}

// Its folder may be one of ComfyUI's, with every text encoder in it.
void addTokenizer(const fs::path& folder, std::set<fs::path>& files) {
    for (const char* name : tokenizerFileNames)
        if (isFile(folder / name))
            files.insert(folder / name);
}

// A diffusers folder often holds several copies of its weights.
std::set<std::string> filesOfModelFolder(const fs::path& folder) {
    std::set<std::string> names = visibleFilesIn(folder);
    try {
        return neededFiles(
            {folder, names, [&](const std::string& name) { return readFile(folder / name, maxIndexBytes); }});
    } catch (const Error&) {
        return names; // It has another layout, or the recipe replaces what it lacks.
    }
}

void addWeights(const fs::path& path, std::set<fs::path>& files) {
    if (isFolder(path)) {
        for (const std::string& name : filesOfModelFolder(path))
            files.insert(path / name);
        return;
    }
    if (!isFile(path)) // The trainer names what is missing.
        return;
    files.insert(path);
    for (const fs::path& config :
         {adjacentConfigOf(path), path.stem() == peftStem ? path.parent_path() / peftConfigName : fs::path()})
        if (isFile(config))
            files.insert(config);
}

// A denoiser's file finds its VAE, text encoders and tokenizer in ComfyUI's folders. Opening the model also refuses a
// bad one before any of it is sent.
ModelSettings withCompanions(const ModelSettings& settings, const CancelCheck& poll) {
    if (std::ranges::none_of(settings.sources(), isOnThisMachine))
        return settings;
    return withModelHeaders(settings, poll, [&] { return openPipeline(settings).settings; });
}

std::set<fs::path> localPathsOf(const ModelSettings& settings, const RecipeDraft& draft) {
    std::vector<std::string> sources = settings.sources();
    std::ranges::copy(draft.otherInputs(), std::back_inserter(sources));
    for (const DataSource& data : draft.data()) {
        sources.insert(sources.end(), {data.path, data.maskFolder});
        sources.insert(sources.end(), data.references.begin(), data.references.end());
    }
    std::set<fs::path> paths;
    for (const std::string& source : sources)
        if (isOnThisMachine(source))
            paths.insert(fs::path(source).lexically_normal());
    return paths;
}

std::map<std::string, DataFile> filesByHash(const Dataset& dataset) {
    std::map<std::string, DataFile> files;
    for (const DatasetImage& image : dataset.images) {
        files.emplace(image.info.hash, image.file);
        for (const DatasetImage& reference : image.references)
            files.emplace(reference.info.hash, reference.file);
        if (image.maskFile)
            files.emplace(image.maskHash, *image.maskFile);
    }
    return files;
}

// Through a copy, which is checked against its name, and which unpacks an archive's member.
uint64_t stageImage(const DataFile& file, const std::string& hash, const fs::path& staging) {
    const std::string bytes = file.read(UINT32_MAX);
    if (Hasher().add(bytes).hex() != hash)
        throw badInput(concat(file.path, " has changed since it was checked."), "Start the run again.");
    File(staging / hash, File::Mode::Replace).write(0, bytes);
    return bytes.size();
}

} // namespace

RunInputs inputsOf(const RecipeDraft& draft, const CancelCheck& poll) {
    const ModelSettings settings = withCompanions(draft.model(), poll);
    std::set<fs::path> files;
    for (const std::string& source : settings.sources())
        if (isOnThisMachine(source) && source != settings.tokenizer)
            addWeights(source, files);
    if (const fs::path tokenizer = settings.tokenizer; isOnThisMachine(tokenizer))
        for (const fs::path& folder : {isFile(tokenizer) ? tokenizer.parent_path() : tokenizer, tokenizer / "tokenizer",
                                       tokenizer / "tokenizer_2"})
            addTokenizer(folder, files);
    for (const std::string& other : draft.otherInputs())
        if (isOnThisMachine(other))
            addWeights(other, files);
    return {localPathsOf(settings, draft), std::move(files)};
}

void requireKnownInputs(const RecipeDraft& fetched, const MirrorLink& link) {
    for (const fs::path& path : localPathsOf(fetched.model(), fetched))
        if (std::ranges::none_of(link.inputs, [&](const fs::path& input) { return isInside(path, input); }))
            throw failure(
                concat(link.machine.name(), " has sent a recipe that names ", path, ", which is no part of this run."),
                "Shut that machine down, and resume the run elsewhere.")
                .about({machineKey});
}

void sendFiles(const Connection& connection, const std::set<fs::path>& files, Channel& channel) {
    if (files.empty())
        return;
    const auto report = [&](int percent) {
        channel.post(StageReached{concat("Sending the model to ", connection.machine().name(), ": ", percent, " %")});
    };
    connection.ssh().copy({.here = "/",
                           .there = connection.folder().filesOf(clientId()),
                           .files = {files.begin(), files.end()},
                           .onProgress = report},
                          [&] { channel.throwIfStopping(); });
}

void sendImages(Connection& connection, const Dataset& dataset, Channel& channel) {
    const std::map<std::string, DataFile> byHash = filesByHash(dataset);
    FindMissingImages query;
    for (const auto& [hash, file] : byHash)
        query.hashes.push_back(hash);
    const std::vector<std::string> missing = connection.call(std::move(query));
    const std::string name = connection.machine().name();
    for (size_t next = 0; next < missing.size();) {
        createFolder(userCacheFolder());
        const QTemporaryDir folder(QFile::decodeName((userCacheFolder() / "outgoing-XXXXXX").c_str()));
        if (!folder.isValid())
            throw writeError(userCacheFolder());
        const fs::path staging = QFile::encodeName(folder.path()).toStdString();
        const auto first = static_cast<int64_t>(next);
        for (uint64_t bytes = 0; next < missing.size() && bytes < batchBytes; ++next) {
            channel.throwIfStopping();
            bytes += stageImage(byHash.at(missing[next]), missing[next], staging);
        }
        const auto report = [&](int percent) {
            const int64_t done = first + (static_cast<int64_t>(next) - 1 - first) * percent / 100;
            channel.post(StageReached{concat("Sending images to ", name), done, std::ssize(missing)});
        };
        connection.ssh().copy({.here = staging, .there = connection.folder().images(), .onProgress = report},
                              [&] { channel.throwIfStopping(); });
    }
    channel.notify(notices::InputsSent{name, std::ssize(missing), std::ssize(byHash)});
}

void pointAtSentImages(Dataset& dataset, const HostFolder& host) {
    const auto sent = [&](DataFile file, const std::string& hash) {
        file.container = host.images() / hash;
        file.offset = 0;
        return file;
    };
    for (DatasetImage& image : dataset.images) {
        image.file = sent(image.file, image.info.hash);
        for (DatasetImage& reference : image.references)
            reference.file = sent(reference.file, reference.info.hash);
        if (image.maskFile)
            image.maskFile = std::make_shared<const DataFile>(sent(*image.maskFile, image.maskHash));
    }
}

} // namespace burnish
