#include "train/workers/worker_group.h"

#include "core/installation.h"
#include "core/text.h"
#include "recipe/recipe_writer.h"
#include "train/workers/gradient_reducer.h"

#include <nlohmann/json.hpp>

namespace burnish {

void WorkerGroup::connect(const Launch& launch) {
    m_channel->reportProgress("Connecting to the other workers");
    const auto stop = [this](const std::string& worker) {
        m_askedToStop = true;
        m_channel->notify(notices::WorkerStopped{worker});
        m_channel->send(Request::Stop);
    };
    m_collective.emplace(launch, "",
                         WorkerEvents{.onWait = std::bind_front(&WorkerGroup::onWait, this),
                                      .onLoss = std::bind_front(&Channel::interrupt, m_channel),
                                      .onStopAsked = stop});
}

void WorkerGroup::start(const RunPlan& plan) {
    if (const DeviceChoice& device = plan.device; device.workers > 1 && !m_collective) {
        const Launch launch{
            .worldSize = device.workers, .localWorldSize = device.workers, .storeFile = m_store.emplace().path()};
        for (int rank = 1; rank < launch.worldSize; ++rank)
            m_children.emplace_back(programFile(),
                                    std::vector<std::string>{"worker", toText(rank), device.request, launch.storeFile});
        connect(launch);
    }
    sendToEach([&](size_t) {
        return LoadMessage{toYaml(plan.recipe), plan.numerics.threads, plan.numerics.usesFusedKernels,
                           plan.memory.streamedBytes};
    });
}

// No weight changes until a step's all-reduce is done, so a stop need not wait for a worker that hangs.
void WorkerGroup::onWait(double secondsWaited, const std::string& awaited) {
    if (secondsWaited > 2 && m_channel->isStopping())
        throw StopRequested();
    if (secondsWaited > 10 && m_sinceReport.seconds() > 10) {
        m_sinceReport = {};
        m_channel->post(StageReached{"Waiting for " + awaited});
    }
    if (m_collective)
        return;
    int rank = 1;
    for (ChildProcess& child : m_children) {
        if (child.hasEnded())
            throw failure(concat("Worker ", rank, " has died before it could join the run."),
                          "Check that the machine has the memory for another process, and run `burnish doctor`.");
        ++rank;
    }
}

void WorkerGroup::sendToEach(const std::function<WorkerMessage(size_t rank)>& messageFor) {
    if (!m_collective)
        return;
    std::vector<std::string> messages(m_collective->size());
    for (size_t rank = 1; rank < messages.size(); ++rank)
        messages[rank] = pack(messageFor(rank));
    m_collective->exchange(std::move(messages));
}

void WorkerGroup::broadcastState(const Family& model, const NumericsFingerprint& numerics, const TrainState& state) {
    if (!m_collective)
        return;
    const LoadReport own = LoadReport::of(model, numerics);
    const std::vector<std::string> reports = m_collective->exchange({});
    m_encoders = reports.size();
    for (int rank = 1; rank < m_collective->size(); ++rank) {
        const auto report = unpack<LoadReport>(reports[rank]);
        const std::string& worker = m_collective->peerMonitor().nameOf(rank);
        if (report.model != own.model)
            throw badInput(worker + " has another base model at that path.", "Give every machine the same copy.");
        if (report.isOnGpu != own.isOnGpu)
            throw badInput(concat(worker, report.isOnGpu ? " is on a GPU, but worker 0 is not."
                                                         : " is not on a GPU, but worker 0 is."),
                           "Run `burnish doctor` where there is none to see why, or give all of them --devices cpu.");
        if (report.numerics != own.numerics && m_encoders > 1) {
            m_encoders = 1; // The cache would hold bits that the leader cannot make again.
            m_channel->notify(notices::WorkerNumericsDiffer{worker});
        }
    }
    if (model.device().is_cuda())
        m_collective->initNccl(model.device());

    StateMessage message{.weights = shapesOf(state.tensors.weights),
                         .optimizer = shapesOf(state.tensors.optimizer),
                         .scaler = state.scaler};
    for (const auto& [name, layer] : model.trainableLayers())
        if (const auto& adapter = layer->adapter)
            message.alphas[name] = adapter->alpha;
    sendToEach([&](size_t) { return message; });
    for (const NamedTensors* tensors : {&state.tensors.weights, &state.tensors.optimizer})
        for (const auto& [name, tensor] : *tensors)
            m_collective->broadcast(tensor.detach().cpu().contiguous());
}

std::vector<NamedTensors> WorkerGroup::encode(const Family& model, const Recipe& recipe,
                                              std::span<const EncoderInput> inputs) {
    if (inputs.size() == 1)
        return {encodeAlone(model, recipe, inputs.front())};
    sendToEach([&](size_t rank) { return rank < inputs.size() ? EncodeMessage{inputs[rank]} : EncodeMessage(); });
    std::vector encodings{encodeAlone(model, recipe, inputs.front())};
    const std::vector<std::string> answers = collective()->exchange({});
    for (size_t rank = 1; rank < inputs.size(); ++rank)
        encodings.push_back(unpack<NamedTensors>(answers[rank]));
    return encodings;
}

void WorkerGroup::broadcastPlainLayers(const std::vector<std::string>& layers) {
    sendToEach([&](size_t) { return PlainLayersMessage{layers}; });
}

void WorkerGroup::scatter(int64_t step, std::span<const Example> batch, double lrFactor) {
    takeSecondsWaited(); // Discards the wait from before this step.
    sendToEach([&](size_t rank) {
        const BatchShard shard = BatchShard::of(batch.size(), rank, collective()->size());
        StepMessage message{step, lrFactor, std::vector<Example>(batch.size())};
        std::ranges::copy(batch.subspan(shard.first, shard.count), message.batch.data() + shard.first);
        return message;
    });
}

std::optional<double> WorkerGroup::takeSecondsWaited() {
    return m_collective ? std::optional(m_collective->takeSecondsWaited()) : std::nullopt;
}

void WorkerGroup::shutDown(const std::optional<Error>& error) {
    if (m_collective)
        m_collective->peerMonitor().leave(error);
    m_children.clear();
    m_collective.reset();
}

} // namespace burnish
