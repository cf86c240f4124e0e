#include "core/notice.h"

#include "core/folder_descriptor.h"
#include "core/text.h"

#include <cmath>
#include <stdexcept>

namespace burnish::notices {
namespace {

// For a value outside its enum.
[[noreturn]] void throwUnknownNotice() {
    throw std::logic_error("a notice has no text");
}

template <class... Kinds>
bool isAnyOf(const Any& notice) {
    return (std::holds_alternative<Kinds>(notice) || ...);
}

std::string textOf(const ReportLine& line) {
    return line.text;
}

std::string textOf(const TaskFailed& failed) {
    const auto& [task, error, step] = failed;
    switch (task) {
    case Task::Prune:
        return "An old checkpoint could not be removed. " + error.problem();
    case Task::Pin:
        return concat("Step ", step, " is saved, but not pinned. ", error.withRemedy());
    case Task::StoreMemoryPlan:
        return "The run's recipe still has the earlier memory plan. " + error.withRemedy();
    case Task::AddPrompt:
        return "The prompt was not added. " + error.withRemedy();
    case Task::LoadLpips:
        return "Samples are scored without LPIPS. " + error.withRemedy();
    case Task::ScoreLikeness:
        return "The run goes on without likeness scores. " + error.withRemedy();
    case Task::AutoExport:
        return concat("Step ", step, " is saved, but has no file in exports/. ", error.problem());
    case Task::SaveAfterFailure:
        return error.problem();
    }
    throwUnknownNotice();
}

std::string textOf(const SettingHasNoEffect& unused) {
    switch (unused.setting) {
    case Ineffective::ClipSkip:
        return concat("`model.clip_skip` does nothing for ", unused.family, ".");
    case Ineffective::ZeroTerminalSnr:
        return concat("`model.zero_terminal_snr` does nothing for ", unused.family,
                      ", which always ends in pure noise.");
    case Ineffective::TrainingGuidance:
        return "`model.training_guidance` does nothing, since this model has no guidance built in.";
    case Ineffective::PreviewNegative:
        return "`preview.negative` does nothing, since this model was distilled to do without one.";
    case Ineffective::HoldOut:
        return "Images are held out for nothing, because `validate.every_steps` is 0.";
    case Ineffective::OffloadOnCpu:
        return "`memory.offload_blocks` and `memory.ema_on_host` save nothing on a CPU.";
    case Ineffective::QuantisedBase:
        return "`memory.base` does nothing, since the denoiser has no large layer that is frozen.";
    case Ineffective::EightBitMatmul:
        return "`matmul` does nothing, since the denoiser has no large linear layer that can take 8 bits.";
    case Ineffective::Prompt:
        return "This model reads no text, so the prompt does nothing.";
    case Ineffective::NegativePrompt:
        return "This model was distilled to do without a negative prompt, so that does nothing.";
    }
    throwUnknownNotice();
}

std::string textOf(const DownloadStarting& download) {
    return concat(download.model, " is about to be downloaded (", formatBytes(download.bytes), "). ",
                  download.licence.empty() ? "It states no licence." : concat("Its licence: ", download.licence, "."),
                  download.terms.empty() ? "" : " ", download.terms);
}
std::string textOf(const CaptionerChosen& chosen) {
    return concat("Captioning with ", chosen.model, ", on the ", chosen.isOnCpu ? "CPU" : "GPU", ".");
}
std::string textOf(const CaptionJobResumed& resumed) {
    return concat("Going on where this job stopped, after ", counted(resumed.done, "caption"), ".");
}
std::string textOf(const CaptionKept& kept) {
    return concat(kept.file.real, " has been edited since the job began, so it is kept.");
}
std::string textOf(const ImagesLeaveMachine& leaving) {
    return concat(counted(leaving.images, "image"), " will leave this machine, for ", leaving.host, ".");
}
std::string textOf(const ImageNotCaptioned& failed) {
    return concat(failed.image.real, " got no caption. ", failed.error.withRemedy());
}
std::string textOf(const PredictionOverruled& overruled) {
    return concat("The recipe's `model.prediction` overrules ", overruled.config.real, ", which says ",
                  overruled.stated, ". If the recipe was made for another model, set it to `auto`.");
}
std::string textOf(const PredictionMeasured& measured) {
    return concat(measured.model, " does not say what it predicts. Its output shows ",
                  measured.isVelocity ? "v" : "noise (epsilon)", ", so `model.prediction` is set to that.");
}
std::string textOf(const TensorsUnused& unused) {
    return concat(unused.file.real, " holds ", counted(unused.count, "tensor"),
                  unused.isOfBase ? " that its config has no use for" : " that the model has no layer for",
                  ", such as `", unused.first, "`.", unused.isOfBase ? " Check that the config belongs to it." : "");
}
std::string textOf(const BaseDiffers& base) {
    switch (base.check) {
    case BaseCheck::Checkpoint:
        return concat("The model's ", base.component, " is not the one that ", base.checkpoint.real,
                      " was trained on.");
    case BaseCheck::WeightsOnly:
        return concat("The model's ", base.component, " is not the one that these weights were trained on.");
    case BaseCheck::Diff:
        return concat("The base model's ", base.component,
                      " is not the one that was trained on, so these changes are not those of training.");
    case BaseCheck::DiffSides:
        return "The two were trained on different base models. Only the tensors that they trained are compared.";
    }
    throwUnknownNotice();
}
std::string textOf(const EmbeddingMissing& missing) {
    return concat(missing.file.real, " was trained with the embedding `", missing.token,
                  "`, which is missing. It belongs in ", missing.expected.real, ".");
}
std::string textOf(const EmaIncomplete& ema) {
    return concat("The EMA in ", ema.file.real, " covers ", ema.covered, " of the ", counted(ema.tensors, "tensor"),
                  ". The others use their live weights.");
}
std::string textOf(const AlphaAssumed& adapter) {
    return adapter.file.real + " stores no alpha, so each adapter's is taken to be its rank. If it was another, import "
                               "it with `--set groups.0.alpha=N`.";
}
std::string textOf(const AdapterAllZeros& adapter) {
    return concat("The adapter in ", adapter.file.real, " is all zeros, so it changes nothing.");
}
std::string textOf(const AdapterShallower& adapter) {
    return concat(adapter.file.real, " adapts only the first ", adapter.blocks, " of this model's ",
                  adapter.modelBlocks, " blocks. If it was made for a model of ", counted(adapter.blocks, "block"),
                  ", it acts on other blocks than it was trained on, so use that model.");
}
std::string textOf(const AdaptersMadeWhole& adapters) {
    return concat(adapters.file.real, " has ", counted(adapters.count, "adapter"),
                  " of a form that Burnish does not train, as on `", adapters.first,
                  "`. The effect is kept exactly, as whole differences, which take ", formatBytes(adapters.bytes), ".");
}
std::string textOf(const EmbeddingTableUnchanged& adapter) {
    return concat(adapter.file.real, " also changes `", adapter.table,
                  "`. A frozen adapter cannot change an embedding table, so that is left out.");
}
std::string textOf(const OtherVaeIgnored& vae) {
    return vae.file.real + " has another VAE than the base, which is left out. `model.vae` can name it.";
}

std::string textOf(TrainingAdapterMissing missing) {
    return concat(missing.isDistilled ? "This model is distilled, and no" : "No",
                  " frozen adapter in `model.adapters` has `during: training`. Without one, ",
                  missing.isDistilled ? "training undoes the distillation, and samples in few steps turn blurry."
                                      : "this model's LoRAs often degrade mid-run, with no sign in the loss.");
}

std::string textOf(ImportCaveat caveat) {
    switch (caveat) {
    case ImportCaveat::ScheduleUnknown:
        return "The file does not say how its learning rate was to go on, so the run keeps it constant.";
    case ImportCaveat::GroupsDiffer:
        return "The optimiser's groups differ in weight decay, betas or epsilon. The run has the first group's for "
               "all.";
    case ImportCaveat::CoupledWeightDecay:
        return "The file's Adam added its weight decay to the gradient. The run goes on with AdamW, which does not.";
    }
    throwUnknownNotice();
}
std::string textOf(const OptimizerFileIgnored& optimizer) {
    return optimizer.file.real +
           " is left out: only an optimiser's state that lies in the file itself is carried over.";
}
std::string textOf(const MomentsDropped& dropped) {
    const auto because = [](const auto&... cause) {
        return concat("The optimiser's state is left out, because ", cause..., ". Its moments start again from zero.");
    };
    switch (dropped.flaw) {
    case MomentsFlaw::Absent:
        return because("it holds no moments");
    case MomentsFlaw::Ambiguous:
        return because(dropped.subject);
    case MomentsFlaw::NotFinite:
        return because("that of `", dropped.subject, "` is not finite");
    case MomentsFlaw::OrderUnverified:
        return because("its parameters have no names, and their values do not show which is `", dropped.subject,
                       "` (if the script kept the order of the state dict, say so with --trust-order)");
    }
    throwUnknownNotice();
}
std::string textOf(const TriggerFound& found) {
    return concat("It was trained with the trigger `", found.trigger,
                  "`. To keep that, make it the `trigger` of the images.");
}

std::string textOf(ExportCaveat caveat) {
    switch (caveat) {
    case ExportCaveat::OtherExtension:
        return "Other tools will know this file only by a name that ends in .safetensors.";
    case ExportCaveat::DoraAlongOutputs:
        return "This DoRA lies along the outputs, which only LyCORIS applies rightly. For ComfyUI and A1111, export it "
               "as `comfy`.";
    case ExportCaveat::DoraAlongInputs:
        return "This DoRA lies along the inputs, which LyCORIS must be told with `wd_on_output=False`.";
    case ExportCaveat::TextProjectionAdapted:
        return "A1111 cannot adapt `text_projection`. For it, export with --merge.";
    }
    throwUnknownNotice();
}
std::string textOf(const ClipSkipNeeded& needed) {
    const std::string fact = concat("It needs clip skip ", needed.skip, ", which other tools must be told");
    if (needed.reader == Reader::Burnish)
        return concat(fact, ". So must Burnish, with `--set model.clip_skip=", needed.skip, "`.");
    if (needed.reader == Reader::Diffusers)
        return concat(fact, ": in diffusers, `clip_skip=", needed.theirs, "`.");
    return concat(fact, ": in ComfyUI, CLIP Set Last Layer at ", needed.theirs,
                  needed.reader == Reader::ComfyAndA1111 ? concat(", and in A1111, Clip skip ", needed.skip, ".")
                                                         : ". A1111 has no such setting for this family.");
}
std::string textOf(const VPredictionNeeded& needed) {
    const bool isZeroSnr = needed.hasZeroTerminalSnr;
    const std::string fact =
        concat("It predicts v", isZeroSnr ? " with zero terminal SNR" : "", ", which other tools must be told");
    if (needed.isForDiffusers)
        return concat(fact, ": in diffusers, give the scheduler `prediction_type=\"v_prediction\"`",
                      isZeroSnr ? ", `rescale_betas_zero_snr=True` and `timestep_spacing=\"trailing\"`." : ".");
    return concat(fact, ": in ComfyUI, ModelSamplingDiscrete with v_prediction", isZeroSnr ? " and zsnr" : "",
                  ", and in A1111, a v-prediction .yaml beside the model",
                  isZeroSnr ? " and the noise schedule Zero Terminal SNR." : ".");
}
std::string textOf(const PaddingDiffers& padding) {
    return concat(
        "This model pads each text to ", padding.tokens,
        " tokens, and other tools to more, which changes the image. In diffusers, give that as `max_sequence_length`.");
}
std::string textOf(const DoraExportedAsLora& lora) {
    return concat("ComfyUI and A1111 misapply a DoRA along the outputs, so it is exported as a LoRA, which keeps ",
                  formatShare(lora.keptShare), " of its change. An export with --merge keeps all.");
}
std::string textOf(const EmbeddingWritten& embedding) {
    return concat("The embedding `", embedding.token, "` is in ", embedding.file.real,
                  ". Copy it to embeddings/NAME.safetensors. Prompts then call it `embedding:NAME` in ComfyUI, and "
                  "NAME in A1111.");
}
std::string textOf(const AutoExportHint& exported) {
    return "In exports/: " + describe(*exported.hint);
}

std::string textOf(const PromptTruncated& prompt) {
    return concat("The prompt is cut to ", prompt.maxTokens, " tokens, as `model.text_tokens` says.");
}
std::string textOf(DecodedInTiles) {
    return "The image is decoded in tiles, as `memory.tile_vae` says. `--set memory.tile_vae=never` decodes it whole.";
}

std::string textOf(NoReferenceGiven) {
    return "This checkpoint was trained to edit images, but was given none. Name one with --reference.";
}

std::string textOf(PlanCaveat caveat) {
    switch (caveat) {
    case PlanCaveat::LrMeantForProdigy:
        return "An `lr` of 1 is for Prodigy, and will ruin the weights with this optimiser. `burnish sweep` suggests "
               "one.";
    case PlanCaveat::PromptsLackTrigger:
        return "There are no trigger words for `[trigger]`, so scenes that need them are not sampled, and your prompts "
               "keep it. Set `data.0.trigger`.";
    case PlanCaveat::PatienceWithoutHoldOut:
        return "With no `validate.hold_out`, early stopping sees when learning ends, but not when overfitting begins.";
    }
    throwUnknownNotice();
}
std::string textOf(const ImagesFlawed& flawed) {
    const std::string images = counted(flawed.count, "image");
    switch (flawed.flaw) {
    case ImageFlaw::Uncaptioned:
        return images + " will be trained with no caption. Put each caption in a .txt file of the image's name, or "
                        "give them all trigger words.";
    case ImageFlaw::Upscaled:
        return images + " will be upscaled, which teaches blur. Use larger ones, a lower `resolution`, or "
                        "`buckets.upscale: false`.";
    case ImageFlaw::HeldOutAfterTraining:
        return concat("Earlier steps have trained on ", images,
                      " of those now held out, so the validation loss will flatter the model.");
    }
    throwUnknownNotice();
}
std::string textOf(const CaptionsTruncated& captions) {
    return concat(counted(captions.count, "caption"), " will be cut to ", captions.maxTokens,
                  " tokens, beginning with that of ", captions.firstImage,
                  ". Write less, or raise `model.text_tokens`.");
}
std::string textOf(const GroupJoinsTooLate& late) {
    return concat("Group `", late.group, "` would join after the run's end, so it trains nothing.");
}
std::string textOf(const DecayNotNeeded& decay) {
    return decay.optimizer + " needs no decay, and does best with `schedule: constant`.";
}
std::string textOf(const WarmupTooLong& warmup) {
    return concat("The warm-up of ", counted(warmup.steps, "step"),
                  " lasts the whole run, so the learning rate never reaches `lr`.");
}
std::string textOf(const LayersUnreached& layers) {
    return concat("The loss does not reach ", counted(layers.count, "layer"), " of group `", layers.group,
                  "`, such as `", layers.first, "`. Those will learn nothing. ", layers.remedy());
}
std::string textOf(const RankLowered& rank) {
    return concat("At the lower rank, each adapter keeps at least ", formatFixed(std::floor(100 * rank.keptShare), 0),
                  " % of its effect.");
}
std::string textOf(const NumericsChanged& change) {
    return concat("The resume is no longer exact to the last bit: `", change.key, "` was ", change.before,
                  " and is now ", change.after, ".");
}

std::string textOf(const NoExactPlanFits& plan) {
    return concat("No exact plan fits in ", formatBytes(plan.availableBytes), ". ", plan.savings);
}
std::string textOf(const EightBitMatmulsTaken& plan) {
    return plan.savings;
}
std::string textOf(const MatmulEmulated& /*emulated*/) {
    return "This processor has no instructions for that `matmul`, so it is several times slower than `matmul: plain`.";
}
std::string textOf(const FastPathFailed& failed) {
    constexpr std::array names{"Burnish's fused kernels", "CUDA graphs", "8-bit matmuls"};
    return concat(names.at(static_cast<size_t>(failed.path)), " are off on this device: ", failed.cause,
                  ". The work goes on without them, more slowly.");
}
std::string textOf(const LayersLeftPlain& plain) {
    return concat("In ", plain.count, " of ", counted(plain.layers, "layer"), ", such as `", plain.first,
                  "`, 8-bit matmuls are too far from the plain ones, so those stay plain.");
}
std::string textOf(const LeanerPlanTaken& plan) {
    return "Memory ran out, so the run takes a leaner plan with the same results, and goes on. " + plan.savings;
}
std::string textOf(const OverMemoryBudget& memory) {
    return concat("This process has taken ", formatBytes(memory.peakBytes),
                  ", which is over `memory.budget`. State a lower budget for a leaner plan. In the window, its own "
                  "memory and earlier runs count too.");
}
std::string textOf(const DiskMayFill& disk) {
    return concat("The run may need ", formatBytes(disk.neededBytes), " of disk, but only ",
                  formatBytes(disk.freeBytes), " is free. Free some space, or lower `save.keep`.");
}
std::string textOf(const CachingStopped& cache) {
    const char* cost =
        cache.unloadsEncoders ? "each step that needs something else reads an encoder from its files" : "may be slower";
    const std::string cause = cache.error ? cache.error->problem() + " BURNISH_CACHE can name another folder for it."
                                          : concat("It has filled the cache's cap of ", formatBytes(cache.capBytes),
                                                   ", which BURNISH_CACHE_GIB can raise.");
    return concat("The run goes on without caching more, and ", cost, ". ", cause);
}

std::string textOf(Restart restart) {
    switch (restart) {
    case Restart::NoCheckpoint:
        return "The run has no checkpoint yet, so it starts again from its beginning.";
    case Restart::OtherDataOrder:
        return "The images come in another order now, so the current epoch starts again.";
    case Restart::OutOfMemory:
        return "Memory ran out before the first step, so the run is prepared again, with a leaner plan.";
    }
    throwUnknownNotice();
}
std::string textOf(const CommandRedundant& command) {
    switch (command.outcome) {
    case CommandOutcome::NothingToSave:
        return "No step has been made yet, so there is nothing to save.";
    case CommandOutcome::OnlyPinned:
        return concat("Step ", command.step, " was saved already, and is now pinned.");
    case CommandOutcome::NoPrompts:
        return "The run has no samples to generate. Add a prompt.";
    case CommandOutcome::AlreadySampled:
        return concat("The samples of step ", command.step, " have been generated already.");
    }
    throwUnknownNotice();
}
std::string textOf(const DamagedCheckpointSkipped& skipped) {
    return concat("Skipping step ", skipped.step, ": ", skipped.error.problem());
}
std::string textOf(const CheckpointMovedAside& moved) {
    return concat(moved.isDamaged ? "The damaged checkpoint" : "Another checkpoint of this step", " has been moved to ",
                  moved.folder.real, ".");
}
std::string textOf(const RunFolderDeleted& run) {
    return concat("The run's folder ", run.folder.real, " has been deleted, with its checkpoints. Step ", run.step,
                  " is saved in a new folder.");
}
std::string textOf(const MetricsLost& lost) {
    return concat(lost.file.real, " has no readable line for ", counted(lost.steps, "step"),
                  ", which the loss curve will lack.");
}
std::string textOf(const RegularisationImagesGenerated& images) {
    return concat("The base model has generated ", counted(images.count, "regularisation image"), " into ",
                  images.folder.real, ".");
}
std::string textOf(const StepSkipped& skipped) {
    return concat("Step ", skipped.step, " was skipped, and changed nothing: ", skipped.fault, ".");
}
std::string textOf(const SamplesFailed& failed) {
    return concat("The samples of step ", failed.step, " failed while ", failed.stage, ", and the run goes on. ",
                  failed.error.withRemedy());
}
std::string textOf(const StoppedEarly& stop) {
    return concat("The run stops early, at step ", stop.step, " of ", stop.totalSteps, ": the ", stop.metric,
                  " has not fallen by `validate.min_gain` since step ", stop.stalledSince,
                  ". To train on, resume it with a higher `validate.patience`, or 0.");
}
std::string textOf(const SavingBeforeFailure& saving) {
    return concat("Saving step ", saving.step, " before the run ends, because of this: ", saving.error.problem());
}
std::string textOf(const DivergedStepNotSaved& unsaved) {
    return concat("Step ", unsaved.step, " is not saved, as its weights may be ruined.");
}

std::string textOf(const WorkersIdle& idle) {
    return concat("`batch_size` is ", idle.batchSize, " for all ", idle.workers,
                  " workers together, so some of them will have nothing to do. Raise it, or use fewer devices.");
}
std::string textOf(const WorkerWaiting& waiting) {
    return concat("Worker ", waiting.rank, " is waiting for ", waiting.awaited, ".");
}
std::string textOf(const WorkerStopped& stopped) {
    return stopped.worker + " was told to stop, so the run saves and stops.";
}
std::string textOf(const WorkerNumericsDiffer& other) {
    return other.worker + " has another kind of device, LibTorch or thread count than worker 0, so a resume of this "
                          "run will not be exact to the last bit.";
}

std::string textOf(const Relayed& relayed) {
    return relayed.text;
}
std::string textOf(const ConnectionLost& lost) {
    return lost.error.problem() + " The run goes on there, and Burnish keeps trying. If the machine is gone, stop "
                                  "the run, and resume it elsewhere.";
}
std::string textOf(const Reconnected& reconnected) {
    return concat("Connected to ", reconnected.machine, " again.");
}
std::string textOf(const LeftOnMachine& left) {
    return left.error.problem() + " The run resumes from what has come home. If that machine still exists, it may "
                                  "still be training, until Burnish next connects to it.";
}
std::string textOf(const CheckpointOnMachine& saved) {
    return concat("Step ", saved.step, " is saved on ", saved.machine, ", and comes home at the end.");
}
std::string textOf(const CheckpointNotFetched& failed) {
    return concat("Step ", failed.step, " has arrived damaged each time, and is left out. ", failed.error.problem());
}
std::string textOf(const InputsSent& sent) {
    if (sent.images == 0)
        return concat("Sent no images, since ", sent.machine, " has them all.");
    return concat("Sent ", counted(sent.images, "image"), " to ", sent.machine,
                  sent.images < sent.of ? ", which has the rest." : ".");
}
std::string textOf(const EverythingHome& home) {
    if (!home.hasRun)
        return concat("The run has ended on ", home.machine, " before its first step.");
    return home.otherRuns.empty()
               ? concat("Everything is home, so ", home.machine, " can be shut down.")
               : concat("This run is home. Leave ", home.machine, " on for ", join(home.otherRuns, ", "), ".");
}

} // namespace

Path::Path(const std::filesystem::path& path) : real(withRealPaths(path)) {}

std::string LayersUnreached::remedy() const {
    return hasClipSkip ? "Match other layers, or lower `model.clip_skip`, which leaves the last text layers unused."
                       : "Match other layers, or check the model: it may not use them, or a later layer of zeros may "
                         "block the gradient.";
}

} // namespace burnish::notices

namespace burnish {

bool isWarning(const Notice& notice) {
    const auto* hint = std::get_if<notices::AutoExportHint>(&notice.value());
    const notices::Any& kind = hint != nullptr ? hint->hint->value() : notice.value();
    if (const auto* relayed = std::get_if<notices::Relayed>(&kind))
        return relayed->isWarning;
    return !notices::isAnyOf<notices::RegularisationImagesGenerated, notices::EmbeddingWritten,
                             notices::CaptionerChosen, notices::CaptionJobResumed, notices::Reconnected,
                             notices::CheckpointOnMachine, notices::InputsSent, notices::EverythingHome>(kind);
}

std::string describe(const Notice& notice) {
    return std::visit([](const auto& kind) { return notices::textOf(kind); }, notice.value());
}

std::string describe(const std::vector<Notice>& all) {
    std::string text;
    for (const Notice& notice : all)
        text += concat(text.empty() ? "" : " ", describe(notice));
    return text;
}

} // namespace burnish
