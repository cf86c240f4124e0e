#include "train/workers/worker.h"

#include "compute/fused/proof.h"
#include "compute/precision.h"
#include "core/text.h"
#include "runs/base_model.h"
#include "train/exception_to_error.h"
#include "train/outlier_check.h"
#include "train/train_step.h"
#include "train/workers/worker_message.h"

#include <ATen/ATen.h>

namespace burnish {
namespace {

class Worker {
public:
    Worker(Collective& collective, const Launch& launch, std::string devices, Channel& channel)
        : m_collective(&collective), m_launch(&launch), m_devices(std::move(devices)), m_channel(&channel) {}

    [[noreturn]] void work() {
        while (true)
            std::visit([this](const auto& message) { handle(message); },
                       unpack<WorkerMessage>(m_collective->exchange({}).front()));
    }

private:
    void handle(const LoadMessage& message) {
        DeviceChoice choice =
            chooseDevices(m_devices, {.threads = message.threads, .workers = m_launch->worldSize}, *m_launch);
        choice.usesFusedKernels = message.allowsFusedKernels && proveFusedKernels(choice.device).empty();
        RecipeDraft draft;
        draft.addText(message.recipe, "the leader's recipe");
        m_trainStep.reset(); // The leader may have planned again.
        m_model.reset();
        m_recipe = draft.resolveStored();
        m_recipe.ema = 0; // Only the leader keeps an EMA, or generates samples.
        m_recipe.preview.everySteps = 0;

        const StageProgress report = [this](const std::string& activity, int64_t done, int64_t total) {
            m_channel->post(StageReached{activity, done, total});
        };
        fetchMissing(m_recipe.model, m_channel->notifyCallback(), report);
        fetchFrozenAdapters(m_recipe.model, AdapterUse::Both, m_channel->notifyCallback(), report);
        requirePrecision(choice.device, m_recipe.precision);
        m_placement = placementFor(m_recipe, MetaModel(m_recipe), message.streamedBytes);
        m_model.emplace(openModel(m_recipe.model, choice.device), m_recipe, *m_placement, choice.usesFusedKernels,
                        report);
        if (m_recipe.loss.perceptual > 0)
            m_model->lpips = fetchAndLoadLpips(choice.device, report);
        m_collective->exchange({pack(LoadReport::of(*m_model->family, numericsOf(choice)))});
        if (choice.device.is_cuda())
            m_collective->initNccl(choice.device);
    }

    void handle(const StateMessage& message) {
        const Family& model = *m_model->family;
        SavedState state;
        state.weights =
            WeightDelta{.tensors = uncopied(receive(message.weights, at::kCPU)), .alphas = message.alphas}.applyTo(
                model.trainableLayers());
        state.optimizer = receive(message.optimizer, model.device());
        m_trainStep = std::make_unique<TrainStep>(model, m_recipe, m_model->groups, std::move(state), message.scaler,
                                                  m_model->lpips.get(), m_collective);
    }

    void handle(const EncodeMessage& message) {
        const auto& input = message.input;
        m_collective->exchange({pack(input ? encodeAlone(*m_model->family, m_recipe, *input) : NamedTensors())});
    }

    void handle(const PlainLayersMessage& message) { keepMatmulsPlain(*m_model->family, message.layers); }

    void handle(const StepMessage& message) {
        if (m_placement) // The caching is over.
            std::exchange(m_placement, {})->beginTraining(*m_model->family);
        m_trainStep->run(message.step, message.batch, message.lrFactor);
    }

    NamedTensors receive(const Shapes& shapes, at::Device device) {
        NamedTensors tensors;
        for (const auto& [name, shape] : shapes) {
            const at::Tensor tensor = at::empty(shape, stateType(name));
            m_collective->broadcast(tensor);
            tensors[name] = tensor.to(device);
        }
        return tensors;
    }

    Collective* m_collective;
    const Launch* m_launch;
    std::string m_devices;
    Channel* m_channel;
    Recipe m_recipe;
    std::optional<PlacementPlan> m_placement; // Until training begins.
    std::optional<LoadedModel> m_model;
    std::unique_ptr<TrainStep> m_trainStep;
};

} // namespace

void runWorkerLoop(const Launch& launch, const std::string& devices, Channel& channel) {
    std::unique_ptr<Collective> collective;
    bool hasAsked = false;
    Stopwatch sinceNotice;
    const auto onWait = [&](double /*seconds*/, const std::string& awaited) {
        if (!collective && sinceNotice.seconds() > 15) {
            sinceNotice = {};
            channel.notify(notices::WorkerWaiting{launch.rank, awaited});
        }
        if (hasAsked || !channel.isStopping())
            return;
        if (!collective)
            throw StopRequested();
        collective->peerMonitor().askToStop();
        hasAsked = true;
    };
    try {
        const std::vector<std::string> named = split(devices, ',');
        collective = std::make_unique<Collective>(
            launch, std::string(trimmed(named[launch.localRank % named.size()])),
            WorkerEvents{.onWait = onWait,
                         .onLoss = [&](const Error& error) { channel.post(RunFailed{error}); },
                         .onShutdown = [&] { channel.post(RunEnded()); }});
        Worker(*collective, launch, devices, channel).work();
    } catch (const StopRequested&) {
        channel.post(RunEnded());
    } catch (...) {
        const Error error = currentError();
        if (collective)
            collective->peerMonitor().leave(error);
        const bool leaderReportsIt = collective && !launch.storeFile.empty() && !collective->peerMonitor().loss();
        channel.post(leaderReportsIt ? Event(RunEnded()) : RunFailed{error});
    }
}

} // namespace burnish
