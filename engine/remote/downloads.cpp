#include "remote/downloads.h"

#include "core/text.h"
#include "data/sources/image_discovery.h"
#include "remote/inputs.h"

namespace burnish {
namespace {

// Patterns, unlike a list of files, may match nothing. Hidden files are still being written.
Transfer fetchOf(const fs::path& there, const fs::path& here, const std::vector<std::string>& patterns) {
    Transfer transfer{Transfer::Direction::Fetch, here, there, {}, {"--exclude=.*"}};
    for (const std::string& pattern : patterns)
        transfer.options.push_back("--include=" + pattern);
    transfer.options.emplace_back("--exclude=*");
    return transfer;
}

void syncFilesIn(const fs::path& folder) {
    for (const fs::path& file : entriesOf(folder))
        if (isFile(file))
            File(file, File::Mode::Update).sync();
    syncFolder(folder);
}

} // namespace

void Downloads::fetchStart(const CancelCheck& poll) const {
    removeQuietly(mirror.tensorBoardFolder());
    Transfer transfer =
        fetchOf(there.root, mirror.root, {"/data.json", "/metrics.jsonl", "/name.txt", "/targets/***", "/base/***"});
    transfer.options.insert(transfer.options.end(), {"--ignore-times", "--compress"});
    removeQuietly(mirror.targetsFolder());
    ssh->copy(transfer, poll);
    syncFilesIn(mirror.root);
}

void Downloads::fetchGenerated(size_t source, const fs::path& folder, const CancelCheck& poll) const {
    if (!awaitsRegularisationImages({.path = folder, .prior = true}))
        return;
    createFolder(partialOf(folder));
    ssh->copy(fetchOf(job.generated() / toText(source), partialOf(folder), {"/*.png", "/*.txt"}), poll);
    syncFilesIn(partialOf(folder));
    renameDurably(partialOf(folder), folder);
}

void Downloads::fetchSamples(const CancelCheck& poll) const {
    Transfer transfer = fetchOf(there.root, mirror.root, {"/samples/***", "/targets/***", "/tensorboard/***"});
    transfer.options.emplace_back("--delay-updates"); // A sample then appears with its scores.
    ssh->copy(transfer, poll);
}

Manifest Downloads::fetchCheckpoint(int64_t step, const MirrorLink& link, const CancelCheck& poll) const {
    const RunFolder staged{staging()};
    const std::string name = staged.checkpoint(step).filename();
    createFolder(staged.root);
    ssh->copy(fetchOf(there.root, staged.root,
                      {"/checkpoints/", concat("/checkpoints/", name, "/***"), "/exports/",
                       concat("/exports/*-", name, ".*")}),
              poll);
    Manifest manifest;
    try {
        manifest = readManifest(staged.checkpoint(step));
        verifyChecksums(staged.checkpoint(step), manifest, poll);
    } catch (const Error& error) {
        removeQuietly(staged.root);
        throw Error(ErrorKind::Damage, error.problem(), error.remedy());
    }
    requireKnownInputs(manifest.draft(), link);
    for (const fs::path& file : entriesOf(staged.exportsFolder())) {
        const std::string exported = file.filename();
        if (const size_t suffix = exported.rfind("-" + name); suffix != std::string::npos) {
            File(file, File::Mode::Update).sync();
            createFolder(mirror.exportsFolder());
            renameDurably(file,
                          mirror.exportsFolder() / (mirror.name() + exported.substr(suffix))); // It may be renamed.
        }
    }
    syncFilesIn(staged.checkpoint(step));
    File(mirror.metrics(), File::Mode::Update).sync();
    createFolder(mirror.checkpointsFolder());
    renameDurably(staged.checkpoint(step), mirror.checkpoint(step));
    return manifest;
}

} // namespace burnish
