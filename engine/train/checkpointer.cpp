#include "train/checkpointer.h"

#include "adapters/tensor_names.h"
#include "core/os_resources.h"
#include "core/text.h"
#include "recipe/stored_recipe.h"
#include "runs/checkpoint_retention.h"

#include <utility>

namespace burnish {

Checkpointer::Checkpointer(OpenedRun& run, const RunPlan& plan, const Family& model, bool interactive, Channel& channel)
    : m_folder(*run.folder), m_plan(plan), m_model(model), m_channel(channel),
      m_writer(m_folder, model, plan.recipe.save, interactive,
               run.source.checkpoint ? std::move(run.source.checkpoint->readLock) : nullptr, channel),
      m_storedRecipe(plan.recipe) {}

bool Checkpointer::isDue(const TrainProgress& progress) const {
    const SaveSettings& save = m_plan.recipe.save;
    return (save.everySteps > 0 && progress.step % save.everySteps == 0) ||
           (save.everyEpochs > 0 && progress.position.index == 0 && progress.position.epoch % save.everyEpochs == 0) ||
           (save.everyMinutes > 0 && m_sinceSave.seconds() >= 60 * save.everyMinutes);
}

bool Checkpointer::savesSampledStep(const SavedState& tensors) {
    const SaveSettings& save = m_plan.recipe.save;
    if (!savesWithSamples(save) || hasOnlyAddedTensors(tensors.weights))
        return savesWithSamples(save);
    wait();
    const uint64_t checkpointsThatFit = freeDiskBytes(m_folder.folder().root) / tensors.bytes();
    const bool pruningFreesOne = !save.keep && !m_folder.folder().checkpoints().empty();
    return checkpointsThatFit >= (pruningFreesOne ? 1U : 2U);
}

bool Checkpointer::hasUnsavedSteps(int64_t step) const {
    return step > (m_folder.isDeleted() ? 0 : std::max(m_plan.startStep, m_writer.lastStep()));
}

void Checkpointer::save(const TrainState& state, Mode mode) {
    m_sinceSave = {};
    CheckpointWriter::Job job{manifestOf(state), state.tensors, std::exchange(m_pinsNextSave, false)};
    if (mode == Mode::Blocking)
        m_writer.saveNow(std::move(job));
    else
        m_writer.saveInBackground(std::move(job));
}

void Checkpointer::pinSavedStep(int64_t step) {
    wait();
    const fs::path checkpoint = m_folder.folder().checkpoint(step);
    if (!isFolder(checkpoint)) {
        m_channel.notify(notices::CommandRedundant{notices::CommandOutcome::NothingToSave});
        return;
    }
    try {
        writePin(checkpoint, true);
        m_channel.notify(notices::CommandRedundant{notices::CommandOutcome::OnlyPinned, step});
    } catch (const Error& error) {
        m_channel.notify(notices::TaskFailed{notices::Task::Pin, error, step});
    }
}

void Checkpointer::storeMemorySettings(const MemorySettings& memory, TrainProgress& progress) {
    if (memory == m_storedRecipe.memory)
        return;
    const Recipe before = m_storedRecipe;
    m_storedRecipe.memory = memory;
    markSettled(m_storedRecipe, before);
    RecipeDraft edits;
    for (const SettingChange& change : changesBetween(before, m_storedRecipe)) {
        progress.changes.push_back({progress.step, change});
        edits.addAssignment(concat(change.key, "=", change.after));
    }
    try {
        m_folder.amendRecipe([&](Recipe& recipe) {
            const Recipe stored = std::exchange(recipe, edits.layOver(recipe));
            markSettled(recipe, stored);
        });
    } catch (const Error& error) {
        m_channel.notify(notices::TaskFailed{notices::Task::StoreMemoryPlan, error});
    }
}

bool Checkpointer::storePrompt(const std::string& prompt) {
    const auto add = [&](Recipe& recipe) {
        recipe.preview.prompts.push_back({prompt});
        recipe.chosen.insert("preview.prompts");
    };
    try {
        m_folder.amendRecipe(add);
    } catch (const Error& error) {
        m_channel.notify(notices::TaskFailed{notices::Task::AddPrompt, error});
        return false;
    }
    add(m_storedRecipe);
    return true;
}

Manifest Checkpointer::manifestOf(const TrainState& state) const {
    const auto& [progress, tensors, scaler] = state;
    Manifest manifest{
        .step = progress.step,
        .totalSteps = m_plan.schedule.totalSteps,
        .position = progress.position,
        .epochItems = m_plan.itemsPerEpoch,
        .orderFingerprint = m_plan.orderFingerprint,
        .loss = m_folder.metrics().recentLoss(),
        .validation = progress.validation,
        .changed = progress.weightsChanged,
        .trainedParameters = countValues(tensors.weights),
        .adaptersOnly = hasOnlyAddedTensors(tensors.weights),
        .recipe = toStoredJson(m_storedRecipe),
        .changes = progress.changes,
        .baseFingerprints = m_baseFingerprints,
        .dataFingerprint = m_dataFingerprint,
        .numerics = m_plan.numerics,
        .plainLayers = progress.plainLayers,
        .scaler = scaler,
    };
    for (const auto& [name, layer] : m_model.trainableLayers())
        if (const auto& adapter = layer->adapter)
            manifest.adapters[name] = {adapter->rank(), adapter->alpha, adapter->method()};
    return manifest;
}

} // namespace burnish
