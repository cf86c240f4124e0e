#include "train/workers/worker_group.h"

#include "core/installation.h"
#include "core/text.h"
#include "recipe/writing.h"
#include "train/workers/gradient_reducer.h"

#include <nlohmann/json.hpp>

namespace burnish {

void WorkerGroup::meet(const Launch& launch) {
    m_channel->reportProgress("Meeting the other workers");
    const auto stop = [this](const std::string& worker) {
        m_askedToStop = true;
        m_channel->post(NoticeGiven{worker + " was told to stop, so the run saves and stops."});
        m_channel->give(Request::Stop);
    };
    m_collective.emplace(launch, "",
                         WorkerEvents{.onWait = std::bind_front(&WorkerGroup::keepWatch, this),
                                      .onLoss = std::bind_front(&Channel::interrupt, m_channel),
                                      .onStopAsked = stop});
}

void WorkerGroup::start(const DeviceChoice& choice) {
    if (choice.workers == 1 || m_collective)
        return;
    const Launch launch{.size = choice.workers, .localSize = choice.workers, .storeFile = m_store.emplace().path()};
    for (int rank = 1; rank < launch.size; ++rank)
        m_children.emplace_back(programFile(),
                                std::vector<std::string>{"worker", toText(rank), choice.request, launch.storeFile});
    meet(launch);
}

// No weight changes until a step's sums are in, so a stop need not wait for a worker that hangs.
void WorkerGroup::keepWatch(double secondsWaited, const std::string& awaited) {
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

void WorkerGroup::tell(const std::function<WorkerMessage(size_t rank)>& orderFor) {
    if (!m_collective)
        return;
    std::vector<std::string> orders(m_collective->size());
    for (size_t rank = 1; rank < orders.size(); ++rank)
        orders[rank] = pack(orderFor(rank));
    m_collective->exchange(std::move(orders));
}

void WorkerGroup::haveLoad(const Recipe& recipe, const NumericsFingerprint& numerics) {
    tell([&](size_t) { return LoadMessage{toYaml(recipe), numerics.threads}; });
}

void WorkerGroup::broadcastState(const Family& model, const NumericsFingerprint& numerics, const SavedState& state,
                                 const std::optional<LossScaler>& scaler) {
    if (!m_collective)
        return;
    const LoadReport own = LoadReport::of(model, numerics);
    const std::vector<std::string> reports = m_collective->exchange({});
    m_encoders = reports.size();
    for (int rank = 1; rank < m_collective->size(); ++rank) {
        const auto report = unpack<LoadReport>(reports[rank]);
        const std::string& worker = m_collective->lifelines().nameOf(rank);
        if (report.model != own.model)
            throw badInput(worker + " has another base model at that path.", "Give every machine the same copy.");
        if (report.isOnGpu != own.isOnGpu)
            throw badInput(concat(worker, report.isOnGpu ? " is on a GPU, but worker 0 is not."
                                                         : " is not on a GPU, but worker 0 is."),
                           "Run `burnish doctor` where there is none to see why, or give all of them --devices cpu.");
        if (report.numerics != own.numerics && m_encoders > 1) {
            m_encoders = 1; // The cache would hold bits that the leader cannot make again.
            m_channel->post(
                NoticeGiven{concat(worker, " has another kind of device, LibTorch or thread count than worker 0, so a "
                                           "resume of this run will not be exact to the last bit.")});
        }
    }
    if (model.device().is_cuda())
        m_collective->joinGpus(model.device());

    StateMessage order{.weights = shapesOf(state.weights), .optimizer = shapesOf(state.optimizer), .scaler = scaler};
    for (const auto& [name, layer] : model.trainableLayers())
        if (const auto& adapter = layer->adapter)
            order.alphas[name] = adapter->alpha;
    tell([&](size_t) { return order; });
    for (const NamedTensors* tensors : {&state.weights, &state.optimizer})
        for (const auto& [name, tensor] : *tensors)
            m_collective->broadcast(tensor.detach().cpu().contiguous());
}

std::vector<NamedTensors> WorkerGroup::encode(const Family& model, const Recipe& recipe,
                                              std::span<const Subject> subjects) {
    if (subjects.size() == 1)
        return {encodeAlone(model, recipe, subjects.front())};
    tell([&](size_t rank) { return rank < subjects.size() ? EncodeMessage{subjects[rank]} : EncodeMessage(); });
    std::vector encodings{encodeAlone(model, recipe, subjects.front())};
    const std::vector<std::string> answers = collective()->exchange({});
    for (size_t rank = 1; rank < subjects.size(); ++rank)
        encodings.push_back(unpack<NamedTensors>(answers[rank]));
    return encodings;
}

void WorkerGroup::scatter(int64_t step, std::span<const Example> batch, double rateFactor) {
    takeSecondsWaited(); // They belong to no step.
    tell([&](size_t rank) {
        const Share share = Share::of(batch.size(), rank, collective()->size());
        StepMessage order{step, rateFactor, std::vector<Example>(batch.size())};
        std::ranges::copy(batch.subspan(share.first, share.count), order.batch.data() + share.first);
        return order;
    });
}

std::optional<double> WorkerGroup::takeSecondsWaited() {
    return m_collective ? std::optional(m_collective->takeSecondsWaited()) : std::nullopt;
}

void WorkerGroup::dismiss(const std::optional<Error>& error) {
    if (m_collective)
        m_collective->lifelines().leave(error);
    m_children.clear();
    m_collective.reset();
}

} // namespace burnish
