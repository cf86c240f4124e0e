#include "distributed/collective.h"

#include "compute/gpu_support.h"
#include "core/hash.h"
#include "core/machine.h"
#include "core/memory_file.h"
#include "core/stopwatch.h"
#include "core/text.h"
#include "distributed/nccl.h"

#define USE_C10D_GLOO
#include <deque>
#include <future>
#include <torch/csrc/distributed/c10d/FileStore.hpp>
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>
#include <torch/csrc/distributed/c10d/TCPStore.hpp>

namespace burnish {
namespace {

using namespace std::chrono_literals;
using StorePointer = c10::intrusive_ptr<c10d::Store>;

constexpr std::chrono::milliseconds forever = std::chrono::years(1);
constexpr std::chrono::milliseconds setUpLimit = 25s; // For what cannot be interrupted, and should take a moment.
constexpr int meetingMinutes = 10;
constexpr const char* doorKey = "door";

// The longer it has waited, the less often it looks.
void waitUntil(const std::function<bool()>& isDone, const WorkerEvents& events, const std::string& awaited) {
    for (const Stopwatch waited;;) {
        events.onWait(waited.seconds(), awaited);
        if (isDone())
            return;
        std::this_thread::sleep_for(std::chrono::duration<double>(std::clamp(waited.seconds() / 16, 5e-5, 0.02)));
    }
}

Socket::Reach reachOf(const Launch& launch) {
    return launch.localSize == launch.size ? Socket::Reach::ThisMachine : Socket::Reach::Network;
}

// NCCL's threads may use a store after the run has ended, when the leader's path could name another file.
// NOLINTNEXTLINE(misc-multiple-inheritance): as a base, the file is opened before the store and closed after it.
struct MemoryStore final : MemoryFile, c10d::FileStore {
    explicit MemoryStore(const Launch& launch) : MemoryFile(launch.storeFile), FileStore(path(), launch.size) {}
};

StorePointer openStore(const Launch& launch, const WorkerEvents& events) {
    if (!launch.storeFile.empty())
        return c10::make_intrusive<MemoryStore>(launch);
    // It warns of each address without a name.
    FLAGS_caffe2_log_level = std::max(FLAGS_caffe2_log_level, c10::GLOG_ERROR);
    c10d::TCPStoreOptions options{.port = launch.port, .waitWorkers = false, .timeout = setUpLimit};
    if (launch.rank == 0 && !launch.hasStore) {
        options.isServer = true;
        options.masterListenFd = Socket::listen(reachOf(launch), launch.port).release();
    } else {
        waitUntil([&] { return Socket::connect(launch.host, launch.port).has_value(); }, events, "worker 0");
    }
    return c10::make_intrusive<c10d::TCPStore>(options.isServer ? Launch().host : launch.host, options);
}

// Left to itself, Gloo would take the address of the machine's name, which on Debian only the machine itself can reach.
c10::intrusive_ptr<c10d::Backend> openGloo(const StorePointer& store, const Launch& launch,
                                           const std::string& address) {
    using Gloo = c10d::ProcessGroupGloo;
    const std::string interface = split(environmentVariable("GLOO_SOCKET_IFNAME"), ',').front();
    const auto options = Gloo::Options::create(setUpLimit);
    options->devices = {interface.empty() || reachOf(launch) == Socket::Reach::ThisMachine
                            ? Gloo::createDeviceForHostname(address)
                            : Gloo::createDeviceForInterface(interface)};
    auto gloo = c10::make_intrusive<Gloo>(store, launch.rank, launch.size, options);
    gloo->setTimeout(forever);
    return gloo;
}

// A broken connection is most often a death, which the lifelines can put a name to.
Error explain(const std::exception& breakage, const std::optional<PeerMonitor>& lifelines) {
    for (const Stopwatch waited; lifelines && waited.seconds() < 3; std::this_thread::sleep_for(10ms))
        if (const std::optional<Error> loss = lifelines->loss())
            return *loss;
    return failure(concat("The workers cannot reach each other: ", split(breakage.what(), '\n').front()),
                   "Check the network between the machines. GLOO_SOCKET_IFNAME and NCCL_SOCKET_IFNAME can name the "
                   "interface to use.");
}

// Turns what c10d, Gloo or NCCL throws into an Error. They have no type of exception in common, so `action`
// must not call onWait, whose own would be lost.
void explained(const std::optional<PeerMonitor>& lifelines, const std::function<void()>& action) {
    try {
        action();
    } catch (const Error&) {
        throw;
    } catch (const c10::OutOfMemoryError&) {
        throw;
    } catch (const std::exception& breakage) {
        throw explain(breakage, lifelines);
    }
}

} // namespace

struct Collective::Groups {
    StorePointer store;
    c10::intrusive_ptr<c10d::Backend> gloo;
    c10::intrusive_ptr<c10d::Backend> nccl;
    std::deque<c10::intrusive_ptr<c10d::Work>> started;
    std::mutex aborting;
    bool isAborted = false;

    // NCCL's kernels would spin for ever for a worker that is lost, and hold up whatever waits for the whole device.
    void abortNccl() {
        const std::scoped_lock lock(aborting);
        try {
            if (nccl && !std::exchange(isAborted, true))
                nccl->abort();
        } catch (const std::exception&) { // NOLINT(bugprone-empty-catch): the run ends anyway, for a better reason.
        }
    }
};

Collective::Collective(Launch launch, const std::string& device, const WorkerEvents& events)
    : m_launch(std::move(launch)), m_events(events), m_groups(std::make_unique<Groups>()) {
    m_events.onWait = [this, onWait = events.onWait](double seconds, const std::string& awaited) {
        requireAll();
        if (m_peerMonitor || m_launch.port == 0) {
            onWait(seconds, awaited);
            return;
        }
        const std::string where = concat(awaited, " at ", m_launch.host, ", port ", m_launch.port);
        if (seconds > 60 * meetingMinutes)
            throw failure(concat("This worker has waited ", meetingMinutes, " minutes for ", where, "."),
                          "Check that all were started, with the same MASTER_ADDR, MASTER_PORT and secret, and that no "
                          "firewall stands between them.");
        onWait(seconds, where);
    };
    m_events.onLoss = [this, onLoss = events.onLoss](const Error& error) {
        onLoss(error);
        m_groups->abortNccl();
    };
    loadGpuSupport();
    try {
        meet(device);
    } catch (const c10::DistError& breakage) {
        throw explain(breakage, m_peerMonitor);
    } catch (const std::runtime_error& breakage) {
        throw explain(breakage, m_peerMonitor);
    }
}

void Collective::meet(const std::string& device) {
    const StorePointer store = openStore(m_launch, m_events);
    store->setTimeout(setUpLimit);
    m_groups->store = c10::make_intrusive<c10d::PrefixStore>("burnish" + m_launch.attempt, store);
    c10d::Store& board = *m_groups->store;
    if (rank() == 0) {
        const Socket door = Socket::listen(reachOf(m_launch), 0);
        const std::string salt = randomId();
        const WorkerSecret secret(m_launch, salt);
        board.set(doorKey, concat(door.port(), " ", salt));
        m_peerMonitor.emplace(m_launch, door, secret, m_events);
    } else {
        waitUntil([&] { return board.check({doorKey}); }, m_events, "worker 0");
        const std::vector<std::string> notice = split(board.get_to_str(doorKey), ' ');
        const WorkerSecret secret(m_launch, notice.at(1));
        const std::string host = reachOf(m_launch) == Socket::Reach::Network ? m_launch.host : Launch().host;
        std::optional<Socket> line = Socket::connect(host, static_cast<uint16_t>(std::stoi(notice.at(0))));
        if (!line)
            throw std::runtime_error(concat("worker 0 does not answer at ", host, ", port ", notice.at(0), "."));
        m_peerMonitor.emplace(m_launch, std::move(*line), secret, device, m_events);
    }
    explained(m_peerMonitor, [&] { m_groups->gloo = openGloo(m_groups->store, m_launch, m_peerMonitor->address()); });
}

Collective::~Collective() {
    m_peerMonitor.reset();
    m_groups->abortNccl();          // An orderly shutdown would need the others.
    if (!m_groups->started.empty()) // Gloo would wait for that work, which may never end.
        std::ignore = m_groups->gloo.release();
}

void Collective::requireAll() const {
    if (const std::optional<Error> loss = m_peerMonitor ? m_peerMonitor->loss() : std::nullopt)
        throw Error(*loss);
}

// NCCL connects in calls that cannot be interrupted, so they get a thread that can be left behind.
void Collective::joinGpus(at::Device own) {
    std::packaged_task connect([store = m_groups->store, launch = m_launch, own] {
        auto nccl = openNccl({store, launch.rank, launch.size, own, forever});
        std::vector first{at::zeros({1}, own)};
        nccl->allreduce(first)->wait();
        first.front().cpu();
        return nccl;
    });
    auto connected = connect.get_future();
    std::thread(std::move(connect)).detach();
    waitUntil([&] { return connected.wait_for(0s) == std::future_status::ready; }, m_events,
              "NCCL to connect the GPUs");
    explained(m_peerMonitor, [&] {
        const std::scoped_lock lock(m_groups->aborting);
        m_groups->nccl = connected.get();
    });
}

std::vector<std::string> Collective::exchange(std::vector<std::string> messages) {
    const auto swap = [&](at::Tensor sent, std::vector<int64_t> sentSizes, std::vector<int64_t> sizes) {
        at::Tensor received = at::empty({c10::sum_integers(sizes)}, sent.options());
        // Newer LibTorch prefers the name all_to_all_single, which 2.11 lacks.
        m_groups->started.push_back(m_groups->gloo->alltoall_base(received, sent, sizes, sentSizes));
        finish();
        return received;
    };
    messages.resize(size());
    std::vector<int64_t> sentSizes(size());
    std::ranges::transform(messages, sentSizes.begin(), [](const std::string& each) { return std::ssize(each); });
    const std::vector<int64_t> ones(size(), 1);
    const at::Tensor sizes = swap(at::tensor(sentSizes), ones, ones);
    const std::span<const int64_t> sizeOf(sizes.const_data_ptr<int64_t>(), size());

    const at::Tensor sent = at::empty({c10::sum_integers(sentSizes)}, at::kByte);
    auto* end = static_cast<char*>(sent.data_ptr());
    for (const std::string& message : messages)
        end = std::ranges::copy(message, end).out;
    const at::Tensor received = swap(sent, sentSizes, {sizeOf.begin(), sizeOf.end()});
    const auto* next = static_cast<const char*>(received.const_data_ptr());
    for (size_t from = 0; from < messages.size(); next += sizeOf[from++])
        messages[from].assign(next, next + sizeOf[from]);
    return messages;
}

void Collective::broadcast(const at::Tensor& tensor) {
    std::vector tensors{tensor};
    m_groups->started.push_back(m_groups->gloo->broadcast(tensors));
    finish();
}

void Collective::startSum(const at::Tensor& tensor) {
    std::vector tensors{tensor};
    explained(m_peerMonitor, [&] {
        m_groups->started.push_back((tensor.is_cuda() ? m_groups->nccl : m_groups->gloo)->allreduce(tensors));
    });
}

// NCCL's own wait() holds up only the stream, and the next read from the device would then hang on a lost worker.
void Collective::finish() {
    const Stopwatch stopwatch;
    auto& started = m_groups->started;
    const auto areAllDone = [&] {
        explained(m_peerMonitor, [&] {
            if (m_groups->nccl && m_groups->nccl->getError() != c10d::ErrorType::SUCCESS)
                throw std::runtime_error("NCCL has failed, and NCCL_DEBUG=WARN would show why.");
            for (; !started.empty() && started.front()->isCompleted(); started.pop_front())
                started.front()->wait();
        });
        return started.empty();
    };
    try {
        waitUntil(areAllDone, m_events, size() == 2 ? m_peerMonitor->nameOf(1 - rank()) : "the other workers");
    } catch (...) {
        m_groups->abortNccl();
        throw;
    }
    requireAll(); // A sum that was aborted also counts as completed.
    m_secondsWaited += stopwatch.seconds();
}

} // namespace burnish
