#include "remote/mirror_link.h"

#include "core/hub_cache.h"
#include "core/text.h"
#include "formats/json_file.h"
#include "runs/locked_run.h"

namespace burnish {

std::optional<MirrorLink> readLink(const RunFolder& mirror) {
    if (!isFile(mirror.remoteLink()))
        return std::nullopt;
    const std::string remedy = "Delete it, and the run opens as one of this machine.";
    try {
        const nlohmann::json json = readJsonObject(mirror.remoteLink());
        if (json.at("client") != clientId())
            return std::nullopt;
        MirrorLink link{{SshAddress::of(json.at("ssh")), json.at("folder"), json.at("sends_token")},
                        json.at("id"),
                        json.at("run"),
                        json.at("new"),
                        json.at("start_step"),
                        json.at("started"),
                        json.at("synced"),
                        json.at("stopping"),
                        json.at("fetches_all"),
                        json.at("recipe_hash"),
                        json.at("fetched"),
                        json.at("generated"),
                        json.at("inputs")};
        if (!isPlainRelativePath(link.id) || !isPlainRelativePath(link.runName))
            throw badInput("It names a folder outside Burnish's own.", "");
        return link;
    } catch (const nlohmann::json::exception&) {
        throw badInput(concat(mirror.remoteLink(), " is damaged: a field is missing or of the wrong type."), remedy);
    } catch (const Error& error) {
        throw badInput(concat(mirror.remoteLink(), " is damaged. ", error.problem()), remedy);
    }
}

void writeLink(const RunFolder& mirror, const MirrorLink& link) {
    writeJson(mirror.remoteLink(), {{"client", clientId()},
                                    {"machine", link.machine.name()},
                                    {"ssh", link.machine.address.words()},
                                    {"folder", link.machine.folder},
                                    {"sends_token", link.machine.sendsToken},
                                    {"id", link.id},
                                    {"run", link.runName},
                                    {"new", link.isNew},
                                    {"start_step", link.startStep},
                                    {"started", link.hasStarted},
                                    {"synced", link.isSynced},
                                    {"stopping", link.isStopping},
                                    {"fetches_all", link.fetchesAll},
                                    {"recipe_hash", link.recipeHash},
                                    {"fetched", link.fetched},
                                    {"generated", link.generated},
                                    {"inputs", link.inputs}});
}

std::optional<MirrorLink> pendingLink(const RunFolder& mirror) {
    try {
        const std::optional<MirrorLink> link = readLink(mirror);
        return link && !link->isSynced ? link : std::nullopt;
    } catch (const Error&) {
        return std::nullopt; // A resume reports it.
    }
}

void removeIfUnstarted(const RunFolder& mirror) {
    if (mirror.exists())
        return;
    removeQuietly(mirror.remoteLink());
    removeFilesOfStart(mirror);
    std::error_code ignored;
    fs::remove(mirror.root, ignored);
}

std::vector<RemoteRun> listRemoteRuns(const fs::path& parent, std::vector<fs::path> others) {
    std::ranges::copy(entriesOf(parent), std::back_inserter(others));
    std::vector<RemoteRun> runs;
    for (const fs::path& folder : others)
        if (std::ranges::count(runs, folder, &RemoteRun::folder) == 0)
            if (const std::optional<MirrorLink> link = pendingLink({folder}))
                runs.push_back({folder, link->machine.name(), link->hasStarted});
    return runs;
}

} // namespace burnish
