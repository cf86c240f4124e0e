#include "session/caption_session.h"

#include "caption/batching.h"
#include "caption/captioner_check.h"
#include "caption/captioner_files.h"
#include "caption/server_captioner.h"
#include "compute/cpu_caching_allocator.h"
#include "compute/device.h"
#include "compute/device_lease.h"
#include "compute/vram_budget.h"
#include "core/os_resources.h"
#include "core/text.h"
#include "train/exception_to_error.h"

#include <c10/util/ScopeExit.h>

namespace burnish {
namespace {

Hardware hardwareOf(at::Device device) {
    return device.is_cpu() ? Hardware{false, freeMemoryBytes()} : Hardware{true, memoryOf(device).usableBytes()};
}

std::shared_ptr<Captioner> loadBuiltIn(const CaptionerChoice& choice, at::Device device,
                                       const CaptionObserver& observer) {
    const std::string model = choice.model.empty()
                                  ? listCaptionModels(hardwareOf(device), findQwen3VlEncoders({})).front().source
                                  : choice.model;
    CaptionerFiles files = findCaptionerFiles(model, observer.notify, observer.onProgress);
    observer.notify(notices::CaptionerChosen{model, device.is_cpu()});
    const auto giveBackMemory = [device] {
        trimArena();
        releaseFreedMemory();
        releaseCachedMemory(device);
    };
    const auto afterLoading = c10::make_scope_exit([&] { giveBackMemory(); }); // Also if it fails.
    std::shared_ptr<Captioner> captioner(
        loadCaptioner(std::move(files), device, choice.precision, observer.onProgress).release(),
        [giveBackMemory](const Captioner* loaded) {
            delete loaded;
            giveBackMemory();
        });
    if (!captioner->isProven() && !choice.skipsCheck)
        requireSoundCaptioner(*captioner, model, [&] { observer.onProgress("Checking the model", 0, 0); });
    return captioner;
}

// A reply that must start with the subject's name has to use it, which small models otherwise do not.
CaptionQuery queryFor(const CaptionRequest& request, const CaptionTarget& target) {
    const std::string instruction = request.prompt.empty()
                                        ? captionInstruction(request.goal, !target.trigger.empty(), request.length)
                                        : request.prompt;
    const std::string_view placeholder = findPlaceholder(instruction);
    return {.instruction =
                join(split(instruction, placeholder), target.trigger.empty() ? "the subject" : target.trigger),
            .opening = placeholder.empty() ? "" : target.trigger};
}

CaptionResult withTriggerOf(const CaptionTarget& target, const CaptionResult& result, bool isTags) {
    const auto* caption = std::get_if<std::string>(&result);
    if (caption == nullptr)
        return result;
    if (caption->empty())
        return isTags ? failure("No tag reached the threshold.", "Lower the threshold.")
                      : failure("The model's reply was empty, or a refusal.", "Try another instruction or model.");
    CaptionSyntax syntax = literalSyntax();
    syntax.trigger = target.trigger;
    return finaliseCaption(*caption, syntax);
}

JobJournal openJobJournal(const fs::path& journal, const CaptionRequest& request,
                          const std::vector<CaptionTarget>& targets, const std::vector<DataSource>& datasets) {
    std::string paths;
    const std::string settings =
        concat(request.captioner.model, "\n", request.captioner.server.url, "\n", request.prompt, "\n",
               static_cast<int>(request.goal), " ", static_cast<int>(request.length), " ",
               request.maxTokens.value_or(0), " ", request.threshold, " ", request.overwrite);
    std::set<std::string> triggers; // Without `overwrite`, a job that goes on has fewer targets, and skips none.
    for (const CaptionTarget& target : request.overwrite ? std::span(targets) : std::span<const CaptionTarget>())
        triggers.insert(target.trigger);
    for (const DataSource& dataset : datasets)
        paths += concat(dataset.path, "\n");
    return {journal, paths, concat(settings, "\n", join(triggers, "\n"))};
}

// Returns how many it has dropped. A file that has its old text again is not done.
int64_t dropDone(std::vector<CaptionTarget>& targets, const JobJournal& job) {
    std::map<std::string_view, std::string_view> textsBefore;
    for (const CaptionEdit& edit : job.earlier().edits)
        textsBefore[edit.file] = edit.before;
    return static_cast<int64_t>(std::erase_if(targets, [&](const CaptionTarget& target) {
        const auto before = textsBefore.find(target.captionFile);
        return before != textsBefore.end() && !target.text.empty() && target.text != before->second;
    }));
}

} // namespace

CaptionModelChoices findCaptionModels(const std::string& device, const fs::path& comfyFolder) {
    const Hardware hardware = hardwareOf(chooseDevice(device).device);
    return {listCaptionModels(hardware, findQwen3VlEncoders(comfyFolder)), hardware};
}

int64_t countDoneEarlier(const CaptionRequest& request, std::vector<CaptionTarget> targets,
                         const std::vector<DataSource>& datasets, const fs::path& journal) {
    return dropDone(targets, openJobJournal(journal, request, targets, datasets));
}

void CaptionSession::caption(const CaptionRequest& request, const std::vector<CaptionTarget>& targets,
                             const CaptionObserver& observer, const OnResult& onResult) {
    const std::scoped_lock lock(m_mutex);
    const CaptionerChoice& choice = request.captioner;
    const bool isBuiltIn = choice.server.url.empty();
    if (const auto host = isBuiltIn ? std::nullopt : remoteHostOf(choice.server.url))
        observer.notify(notices::ImagesLeaveMachine{*host, std::ssize(targets)});
    const at::Device device = chooseDevice(isBuiltIn ? choice.device : "cpu").device;
    const DeviceLease lease(device, DeviceLease::Holder::Sample, {.deterministic = false});
    int64_t done = 0;
    const CancelCheck reportProgress = [&] { observer.onProgress("Writing captions", done, std::ssize(targets)); };
    try {
        if (std::exchange(m_choice, choice) != choice)
            m_captioner.reset();
        if (!m_captioner)
            m_captioner =
                isBuiltIn ? loadBuiltIn(choice, device, observer)
                          : std::make_shared<ServerCaptioner>(ChatClient(choice.server, choice.model, reportProgress));
        std::vector<DataFile> files;
        std::ranges::transform(targets, std::back_inserter(files), &CaptionTarget::image);
        captionInBatches(
            *m_captioner, files, [&](size_t index) { return queryFor(request, targets[index]); },
            {request.maxTokens.value_or(maxTokensFor(request.length)), request.threshold, reportProgress},
            [&](size_t index, const CaptionResult& result) {
                ++done;
                onResult(targets[index], withTriggerOf(targets[index], result, m_captioner->writesTags()));
            });
    } catch (const c10::Error& error) {
        if (!isOutOfMemory(error))
            throw;
        m_captioner.reset();
        throw Error(ErrorKind::Failure, currentError().problem(),
                    concat("Close other programs that use it, or choose a smaller model, such as ", smolVlmId, "."),
                    {{"model", smolVlmId}});
    }
}

void CaptionSession::unload() {
    const std::scoped_lock lock(m_mutex);
    m_captioner.reset();
}

std::string CaptionSession::tryOn(const CaptionRequest& request, const CaptionTarget& target,
                                  const CaptionObserver& observer) {
    std::string text;
    caption(request, {target}, observer, [&](const CaptionTarget&, const CaptionResult& result) {
        if (const auto* error = std::get_if<Error>(&result))
            throw Error(*error);
        text = std::get<std::string>(result);
    });
    return text;
}

int64_t CaptionSession::write(const CaptionRequest& request, std::vector<CaptionTarget> targets,
                              const std::vector<DataSource>& datasets, const fs::path& journal,
                              const CaptionObserver& observer) {
    JobJournal job = openJobJournal(journal, request, targets, datasets);
    if (const int64_t done = dropDone(targets, job); done > 0)
        observer.notify(notices::CaptionJobResumed{done});
    for (const CaptionTarget& target : targets)
        if (const fs::path folder = fs::path(target.captionFile).parent_path(); !isWritable(folder))
            throw badInput(concat(folder, " cannot be written to."),
                           "Change its permissions, or copy the images elsewhere.");

    int64_t failures = 0;
    const auto save = [&](const CaptionTarget& target, const CaptionResult& result) {
        try {
            if (const auto* error = std::get_if<Error>(&result))
                throw Error(*error);
            observer.onWritten(target, job.write({target.captionFile, target.text, std::get<std::string>(result)}));
        } catch (const ChangedElsewhere&) {
            observer.notify(notices::CaptionKept{fs::path(target.captionFile)});
        } catch (const Error& error) {
            if (error.systemCode() == ENOSPC)
                throw;
            ++failures;
            observer.notify(notices::ImageNotCaptioned{fs::path(target.image.path), error});
        }
    };
    if (!targets.empty())
        caption(request, targets, observer, save);
    job.finish();
    return failures;
}

} // namespace burnish
