#include "train/trainer.h"

#include "compute/device.h"
#include "core/text.h"
#include "recipe/writing.h"
#include "runs/checkpoint.h"
#include "train/errors.h"
#include "train/pace.h"
#include "train/previews.h"
#include "train/step.h"

#include <nlohmann/json.hpp>

namespace burnish {
namespace {

class Trainer {
public:
    Trainer(const PreparedRun& run, const RunFolder& folder, Channel& channel)
        : m_run(run), m_recipe(run.recipe), m_folder(folder), m_channel(channel),
          m_order(run.dataset.epochItems(), m_recipe.seed), m_optimizer(m_recipe.optimizer),
          m_metrics(folder.metrics()), m_previews(run, folder) {}

    RunEnded trainTo(int64_t lastStep) {
        m_channel.post(RunStarted{m_folder.root, m_run.schedule.totalSteps, summary(), m_previews.list()});
        try {
            preview();
            while (m_step < lastStep) {
                m_channel.checkIn();
                step(lastStep);
                if (m_step == lastStep || isSaveDue())
                    save();
                preview();
            }
        } catch (const StopRequested&) {
            save();
        } catch (...) {
            if (currentError().kind() != ErrorKind::Divergence)
                saveWhatRemains();
            throw;
        }
        return {m_step, m_step == m_run.schedule.totalSteps ? Ending::Finished : Ending::Stopped};
    }

private:
    std::string summary() const {
        const NamedTensors tensors = tensorsOf(m_run.groups);
        return concat("Training ", describeWhatIsTrained(m_recipe), ". That is ",
                      counted(countValues(tensors), "value"), " in ", counted(std::ssize(tensors), "tensor"), ", on ",
                      counted(std::ssize(m_run.dataset.pictures), "picture"), " at ", settled(m_recipe.resolution),
                      " px, for ", counted(m_run.schedule.totalSteps, "step"), " in batches of up to ",
                      m_recipe.batchSize, ".");
    }

    // The step and the position advance only once the update is made, so a failure leaves the last step's state.
    void step(int64_t lastStep) {
        const Stopwatch stopwatch;
        const int64_t number = m_step + 1;
        const DataOrder::Slice slice = m_order.take(m_position, m_recipe.batchSize);
        std::vector<Example> batch;
        batch.reserve(slice.items.size());
        for (const size_t item : slice.items)
            batch.push_back(drawExample(*m_run.model, m_run.latents[item], m_run.dataset.pictures[item].caption,
                                        m_recipe.captions, {m_recipe.seed, number, std::ssize(batch)}));

        const double loss = accumulateGradients(*m_run.model, batch, settled(m_recipe.microBatch));
        if (!std::isfinite(loss))
            throw divergence(concat("the loss at step ", number));
        const double rateFactor = m_run.schedule.factorAt(number);
        applyGradients(m_run.groups, m_optimizer, m_recipe.optimizer.clip, rateFactor);
        m_step = number;
        m_position = slice.next;

        const double peakRate = std::ranges::max_element(m_run.groups, {}, &TrainedGroup::learningRate)->learningRate;
        const StepMetrics metrics{m_step, loss, peakRate * rateFactor, stopwatch.seconds()};
        m_metrics.append(metrics);
        m_pace.recordStep(metrics.seconds);
        m_channel.post(
            StepFinished{metrics, m_pace.forecast(lastStep - m_step, m_previews.roundsBetween(m_step, lastStep))});
    }

    void preview() {
        if (m_previews.areDueAt(m_step))
            m_pace.recordPreviews(m_previews.draw(m_step, m_channel));
    }

    bool isSaveDue() const {
        const SaveSettings& save = m_recipe.save;
        return (save.everySteps > 0 && m_step % save.everySteps == 0) ||
               (save.everyEpochs > 0 && m_position.place == 0 && m_position.epoch % save.everyEpochs == 0) ||
               (save.everyMinutes > 0 && m_sinceSave.seconds() >= 60 * save.everyMinutes);
    }

    void save() {
        if (m_step == m_savedStep)
            return;
        m_channel.post(StageReached{"Saving a checkpoint"});
        m_metrics.sync();
        const NamedTensors weights = tensorsOf(m_run.groups);
        Manifest manifest{
            .step = m_step,
            .position = m_position,
            .trainedValues = countValues(weights),
            .recipe = toJson(m_recipe).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace),
            .baseFingerprints = m_run.model->fingerprints(),
            .dataFingerprint = m_run.dataset.fingerprint(),
            .arithmetic = arithmeticOf(m_run.model->device()),
        };
        for (const auto& [name, layer] : m_run.model->trainableLayers())
            if (const auto& adapter = layer->adapter)
                manifest.adapters[name] = {adapter->rank(), adapter->alpha};

        const Checkpoint saved =
            writeCheckpoint(m_folder.checkpoint(m_step), std::move(manifest), weights, m_optimizer.state());
        m_savedStep = m_step;
        m_sinceSave = {};
        m_channel.post(CheckpointSaved{m_step, saved.folder, saved.manifest.totalBytes()});
    }

    // After a failure, whose error is the one to report.
    void saveWhatRemains() {
        try {
            save();
        } catch (...) {
            m_channel.post(NoticeGiven{concat("Step ", m_step, " could not be saved. ", currentError().problem())});
        }
    }

    const PreparedRun& m_run;
    const Recipe& m_recipe;
    const RunFolder& m_folder;
    Channel& m_channel;
    DataOrder m_order;
    AdamW m_optimizer;
    MetricsLog m_metrics;
    Previews m_previews;
    Pace m_pace;
    int64_t m_step = 0;
    Position m_position;
    int64_t m_savedStep = 0;
    Stopwatch m_sinceSave;
};

RunEnded makeAndTrain(const TrainRequest& request, Channel& channel) {
    const DeviceChoice choice = chooseDevice(request.device);
    channel.post(DeviceChosen{choice.name, choice.reason});

    NewRun place(request.folder);
    const PreparedRun run = prepareRun(request.draft, choice.device, channel);
    const int64_t totalSteps = run.schedule.totalSteps;
    place.begin(run.recipe, run.dataset, totalSteps);
    return Trainer(run, place.folder(), channel)
        .trainTo(request.stopAt > 0 ? std::min(request.stopAt, totalSteps) : totalSteps);
}

} // namespace

void train(const TrainRequest& request, Channel& channel) {
    try {
        channel.post(makeAndTrain(request, channel));
    } catch (const StopRequested&) {
        channel.post(RunEnded());
    } catch (...) {
        channel.post(RunFailed{currentError()});
    }
}

} // namespace burnish
