#include "distributed/collective.h"

#include "compute/cuda_loader.h"
#include "core/hash.h"
#include "core/memory_file.h"
#include "core/os_resources.h"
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
constexpr std::chrono::milliseconds setUpLimit = 25s; // For calls that cannot be interrupted, and should be quick.
constexpr int rendezvousMinutes = 10;
constexpr const char* listenerKey = "door";

// Polls with backoff.
void waitUntil(const std::function<bool()>& isDone, const WorkerEvents& events, const std::string& awaited) {
    for (const Stopwatch waited;;) {
        events.onWait(waited.seconds(), awaited);
        if (isDone())
            return;
        std::this_thread::sleep_for(std::chrono::duration<double>(std::clamp(waited.seconds() / 16, 5e-5, 0.02)));
    }
}

Socket::Reach reachOf(const Launch& launch) {
    return launch.localWorldSize == launch.worldSize ? Socket::Reach::ThisMachine : Socket::Reach::Network;
}

// NCCL's threads may use a store after the run has ended, when the leader's path could name another file.
// NOLINTNEXTLINE(misc-multiple-inheritance): as a base, the file is opened before the store and closed after it.
struct MemoryStore final : MemoryFile, c10d::FileStore {
    explicit MemoryStore(const Launch& launch) : MemoryFile(launch.storeFile), FileStore(path(), launch.worldSize) {}
};

StorePointer openStore(const Launch& launch, const WorkerEvents& events) {
    if (!launch.storeFile.empty())
        return c10::make_intrusive<MemoryStore>(launch);
    // c10d warns of each address without a host name.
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

// By default Gloo binds to the host name's address, which on Debian is a loopback one.
c10::intrusive_ptr<c10d::Backend> openGloo(const StorePointer& store, const Launch& launch,
                                           const std::string& address) {
    using Gloo = c10d::ProcessGroupGloo;
    const std::string interface = split(environmentVariable("GLOO_SOCKET_IFNAME"), ',').front();
    const auto options = Gloo::Options::create(setUpLimit);
    options->devices = {interface.empty() || reachOf(launch) == Socket::Reach::ThisMachine
                            ? Gloo::createDeviceForHostname(address)
                            : Gloo::createDeviceForInterface(interface)};
    auto gloo = c10::make_intrusive<Gloo>(store, launch.rank, launch.worldSize, options);
    gloo->setTimeout(forever);
    return gloo;
}

// A broken connection usually means a dead worker, which the PeerMonitor can name.
Error connectionError(const std::exception& cause, const std::optional<PeerMonitor>& monitor) {
    for (const Stopwatch waited; monitor && waited.seconds() < 3; std::this_thread::sleep_for(10ms))
        if (const std::optional<Error> loss = monitor->loss())
            return *loss;
    return failure(concat("The workers cannot reach each other: ", split(cause.what(), '\n').front()),
                   "Check the network between the machines. GLOO_SOCKET_IFNAME and NCCL_SOCKET_IFNAME can name the "
                   "interface to use.");
}

// Turns what c10d, Gloo or NCCL throws into an Error. They have no type of exception in common, so `action` must not
// call onWait, whose exceptions would be swallowed.
void translateErrors(const std::optional<PeerMonitor>& monitor, const std::function<void()>& action) {
    try {
        action();
    } catch (const Error&) {
        throw;
    } catch (const c10::OutOfMemoryError&) {
        throw;
    } catch (const std::exception& cause) {
        throw connectionError(cause, monitor);
    }
}

} // namespace

struct Collective::Groups {
    StorePointer store;
    c10::intrusive_ptr<c10d::Backend> gloo;
    c10::intrusive_ptr<c10d::Backend> nccl;
    std::deque<c10::intrusive_ptr<c10d::Work>> pending;
    std::mutex aborting;
    bool isAborted = false;

    // NCCL's kernels would spin for ever on a lost worker, and block any synchronisation of the device.
    void abortNccl() {
        const std::scoped_lock lock(aborting);
        try {
            if (nccl && !std::exchange(isAborted, true))
                nccl->abort();
        } catch (const std::exception&) { // NOLINT(bugprone-empty-catch): the original error is reported instead.
        }
    }
};

Collective::Collective(Launch launch, const std::string& device, const WorkerEvents& events)
    : m_launch(std::move(launch)), m_events(events), m_groups(std::make_unique<Groups>()) {
    m_events.onWait = [this, onWait = events.onWait](double seconds, const std::string& awaited) {
        requireAllAlive();
        if (m_peerMonitor || m_launch.port == 0) {
            onWait(seconds, awaited);
            return;
        }
        const std::string where = concat(awaited, " at ", m_launch.host, ", port ", m_launch.port);
        if (seconds > 60 * rendezvousMinutes)
            throw failure(concat("This worker has waited ", rendezvousMinutes, " minutes for ", where, "."),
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
        rendezvous(device);
    } catch (const c10::DistError& cause) {
        throw connectionError(cause, m_peerMonitor);
    } catch (const std::runtime_error& cause) {
        throw connectionError(cause, m_peerMonitor);
    }
}

void Collective::rendezvous(const std::string& device) {
    const StorePointer store = openStore(m_launch, m_events);
    store->setTimeout(setUpLimit);
    m_groups->store = c10::make_intrusive<c10d::PrefixStore>("burnish" + m_launch.attempt, store);
    c10d::Store& keys = *m_groups->store;
    if (rank() == 0) {
        const Socket listener = Socket::listen(reachOf(m_launch), 0);
        const std::string salt = randomId();
        const WorkerSecret secret(m_launch, salt);
        keys.set(listenerKey, concat(listener.port(), " ", salt));
        m_peerMonitor.emplace(m_launch, listener, secret, m_events);
    } else {
        waitUntil([&] { return keys.check({listenerKey}); }, m_events, "worker 0");
        const std::vector<std::string> listenerInfo = split(keys.get_to_str(listenerKey), ' ');
        const WorkerSecret secret(m_launch, listenerInfo.at(1));
        const std::string host = reachOf(m_launch) == Socket::Reach::Network ? m_launch.host : Launch().host;
        std::optional<Socket> connection = Socket::connect(host, static_cast<uint16_t>(std::stoi(listenerInfo.at(0))));
        if (!connection)
            throw std::runtime_error(concat("worker 0 does not answer at ", host, ", port ", listenerInfo.at(0), "."));
        m_peerMonitor.emplace(m_launch, std::move(*connection), secret, device, m_events);
    }
    translateErrors(m_peerMonitor,
                    [&] { m_groups->gloo = openGloo(m_groups->store, m_launch, m_peerMonitor->address()); });
}

Collective::~Collective() {
    m_peerMonitor.reset();
    m_groups->abortNccl();          // An orderly shutdown would need the others.
    if (!m_groups->pending.empty()) // Gloo would wait for that work, which may never end.
        std::ignore = m_groups->gloo.release();
}

void Collective::requireAllAlive() const {
    if (const std::optional<Error> loss = m_peerMonitor ? m_peerMonitor->loss() : std::nullopt)
        throw Error(*loss);
}

// NCCL connects in calls that cannot be interrupted, so they run on a detached thread.
void Collective::initNccl(at::Device own) {
    std::packaged_task connect([store = m_groups->store, launch = m_launch, own] {
        auto nccl = openNccl({store, launch.rank, launch.worldSize, own, forever});
        std::vector first{at::zeros({1}, own)};
        nccl->allreduce(first)->wait();
        first.front().cpu();
        return nccl;
    });
    auto connected = connect.get_future();
    std::thread(std::move(connect)).detach();
    waitUntil([&] { return connected.wait_for(0s) == std::future_status::ready; }, m_events,
              "NCCL to connect the GPUs");
    translateErrors(m_peerMonitor, [&] {
        const std::scoped_lock lock(m_groups->aborting);
        m_groups->nccl = connected.get();
    });
}

std::vector<std::string> Collective::exchange(std::vector<std::string> messages) {
    const auto allToAll = [&](at::Tensor sent, std::vector<int64_t> sentSizes, std::vector<int64_t> sizes) {
        at::Tensor received = at::empty({c10::sum_integers(sizes)}, sent.options());
        // Newer LibTorch prefers the name all_to_all_single, which 2.11 lacks.
        m_groups->pending.push_back(m_groups->gloo->alltoall_base(received, sent, sizes, sentSizes));
        finish();
        return received;
    };
    messages.resize(size());
    std::vector<int64_t> sentSizes(size());
    std::ranges::transform(messages, sentSizes.begin(), [](const std::string& each) { return std::ssize(each); });
    const std::vector<int64_t> ones(size(), 1);
    const at::Tensor sizes = allToAll(at::tensor(sentSizes), ones, ones);
    const std::span<const int64_t> sizeOf(sizes.const_data_ptr<int64_t>(), size());

    const at::Tensor sent = at::empty({c10::sum_integers(sentSizes)}, at::kByte);
    auto* end = static_cast<char*>(sent.data_ptr());
    for (const std::string& message : messages)
        end = std::ranges::copy(message, end).out;
    const at::Tensor received = allToAll(sent, sentSizes, {sizeOf.begin(), sizeOf.end()});
    const auto* next = static_cast<const char*>(received.const_data_ptr());
    for (size_t from = 0; from < messages.size(); next += sizeOf[from++])
        messages[from].assign(next, next + sizeOf[from]);
    return messages;
}

void Collective::broadcast(const at::Tensor& tensor) {
    std::vector tensors{tensor};
    m_groups->pending.push_back(m_groups->gloo->broadcast(tensors));
    finish();
}

void Collective::startAllReduce(const at::Tensor& tensor) {
    std::vector tensors{tensor};
    translateErrors(m_peerMonitor, [&] {
        m_groups->pending.push_back((tensor.is_cuda() ? m_groups->nccl : m_groups->gloo)->allreduce(tensors));
    });
}

// Polls, since NCCL's wait() blocks only the stream, and the next read from the device would hang on a lost worker.
void Collective::finish() {
    const Stopwatch stopwatch;
    auto& pending = m_groups->pending;
    const auto areAllDone = [&] {
        translateErrors(m_peerMonitor, [&] {
            if (m_groups->nccl && m_groups->nccl->getError() != c10d::ErrorType::SUCCESS)
                throw std::runtime_error("NCCL has failed, and NCCL_DEBUG=WARN would show why.");
            for (; !pending.empty() && pending.front()->isCompleted(); pending.pop_front())
                pending.front()->wait();
        });
        return pending.empty();
    };
    try {
        waitUntil(areAllDone, m_events, size() == 2 ? m_peerMonitor->nameOf(1 - rank()) : "the other workers");
    } catch (...) {
        m_groups->abortNccl();
        throw;
    }
    requireAllAlive(); // An aborted all-reduce also counts as completed.
    m_secondsWaited += stopwatch.seconds();
}

} // namespace burnish
