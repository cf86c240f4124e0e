#include "train/workers/worker.h"

#include "compute/arena.h"
#include "core/text.h"
#include "runs/base_model.h"
#include "train/errors.h"
#include "train/preparation.h"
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
            std::visit([this](const auto& order) { obey(order); },
                       unpack<WorkerMessage>(m_collective->exchange({}).front()));
    }

private:
    void obey(const LoadMessage& order) {
        const DeviceChoice choice =
            chooseDevices(m_devices, {.threads = order.threads, .workers = m_launch->size}, *m_launch);
        RecipeDraft draft;
        draft.addText(order.recipe, "the leader's recipe");
        m_recipe = draft.resolveStored();
        m_recipe.ema = 0; // Only the leader saves one, or draws previews.
        m_recipe.preview.everySteps = 0;
        m_budget.emplace(hostBudgetOf(m_recipe, choice.device));

        const StageProgress report = [this](const std::string& activity, int64_t done, int64_t total) {
            m_channel->post(StageReached{activity, done, total});
        };
        fetchMissing(
            m_recipe.model, [this](const std::string& message) { m_channel->post(NoticeGiven{message}); }, report);
        m_model = openModel(m_recipe.model, choice.device);
        m_lease = leaseDevice(choice.device, m_recipe);
        m_placement = placementFor(m_recipe, MetaModel(m_recipe));
        loadComponents(*m_model, "Loading the model", report, m_placement->whileEncoding);
        if (m_recipe.loss.perceptual > 0)
            m_lpips = obtainLpips(choice.device, report);
        m_collective->exchange({pack(LoadReport::of(*m_model, numericsOf(choice)))});
        if (choice.device.is_cuda())
            m_collective->joinGpus(choice.device);
    }

    void obey(const StateMessage& order) {
        const LayerTable layers = m_model->trainableLayers();
        SavedState state;
        state.weights =
            WeightDelta{.tensors = uncopied(receive(order.weights, at::kCPU)), .alphas = order.alphas}.applyTo(layers);
        state.optimizer = receive(order.optimizer, m_model->device());
        m_trainStep = std::make_unique<TrainStep>(*m_model, m_recipe, matchGroups(m_recipe.groups, layers),
                                                  std::move(state), order.scaler, m_lpips.get(), m_collective);
    }

    void obey(const EncodeMessage& order) {
        const auto& subject = order.subject;
        m_collective->exchange({pack(subject ? encodeAlone(*m_model, m_recipe, *subject) : NamedTensors())});
    }

    void obey(const StepMessage& order) {
        if (m_placement) // The caching is over.
            std::exchange(m_placement, {})->beginTraining(*m_model);
        m_trainStep->learn(order.step, order.batch, order.rateFactor);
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
    std::optional<ArenaBudget> m_budget;
    std::optional<PlacementPlan> m_placement; // Until training begins.
    std::unique_ptr<DeviceLease> m_lease;
    std::unique_ptr<Family> m_model;
    std::unique_ptr<Lpips> m_lpips;
    std::unique_ptr<TrainStep> m_trainStep;
};

} // namespace

void workForLeader(const Launch& launch, const std::string& devices, Channel& channel) {
    std::unique_ptr<Collective> collective;
    bool hasAsked = false;
    Stopwatch sinceNotice;
    const auto keepWatch = [&](double /*seconds*/, const std::string& awaited) {
        if (!collective && sinceNotice.seconds() > 15) {
            sinceNotice = {};
            channel.post(NoticeGiven{concat("Worker ", launch.rank, " is waiting for ", awaited, ".")});
        }
        if (hasAsked || !channel.isStopping())
            return;
        if (!collective)
            throw StopRequested();
        collective->lifelines().askToStop();
        hasAsked = true;
    };
    try {
        const std::vector<std::string> named = split(devices, ',');
        collective = std::make_unique<Collective>(
            launch, std::string(trimmed(named[launch.localRank % named.size()])),
            WorkerEvents{.onWait = keepWatch,
                         .onLoss = [&](const Error& error) { channel.post(RunFailed{error}); },
                         .onDismissed = [&] { channel.post(RunEnded()); }});
        Worker(*collective, launch, devices, channel).work();
    } catch (const StopRequested&) {
        channel.post(RunEnded());
    } catch (...) {
        const Error error = currentError();
        if (collective)
            collective->lifelines().leave(error);
        const bool leaderTellsIt = collective && !launch.storeFile.empty() && !collective->lifelines().loss();
        channel.post(leaderTellsIt ? Event(RunEnded()) : RunFailed{error});
    }
}

} // namespace burnish
