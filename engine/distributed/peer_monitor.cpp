#include "distributed/peer_monitor.h"

#include "core/binary_packer.h"
#include "core/hash.h"
#include "core/installation.h"
#include "core/os_resources.h"
#include "core/stopwatch.h"
#include "core/text.h"

namespace burnish {
namespace {

constexpr std::chrono::milliseconds pollInterval(20);

enum class MessageType : std::uint8_t { Stop, Failed, Shutdown };

std::string ownName(int rank, const std::string& device) {
    return concat("Worker ", rank, " (", device, device.empty() ? "" : ", ", "process ", processId(), " on ",
                  hostName(), ")");
}

Error workerDied(const std::string& worker) {
    return failure(worker + " has died, or its machine can no longer be reached.",
                   "The system may have killed it for lack of memory, or the network may be down. Resume the run from "
                   "its last checkpoint, on these devices or others.");
}

std::string describeMissing(const std::vector<std::string>& names) {
    std::vector<size_t> missing;
    for (size_t rank = 0; rank < names.size(); ++rank)
        if (names[rank].empty())
            missing.push_back(rank);
    return concat(missing.size() > 1 ? "workers " : "worker ", join(missing, ", "));
}

} // namespace

PeerMonitor::PeerMonitor(const Launch& launch, const Socket& listener, const WorkerSecret& secret, WorkerEvents events)
    : m_launch(launch), m_events(std::move(events)), m_names(launch.worldSize) {
    m_names.front() = ownName(0, "");
    std::vector<std::string> challenges; // For each connection.
    for (const Stopwatch waited; std::ssize(m_connections) < launch.worldSize - 1;) {
        m_events.onWait(waited.seconds(), describeMissing(m_names));
        if (Socket::waitReadable({&listener, 1}, pollInterval).empty())
            continue;
        if (std::optional<std::string> challenge = acceptPeer(listener, secret))
            challenges.push_back(std::move(*challenge));
    }
    for (size_t connection = 0; connection < m_connections.size(); ++connection)
        m_connections[connection].send(
            secret.sign(Packer().add(challenges[connection]).add(m_names.front()).add(m_address).bytes()));
    listen();
}

std::optional<std::string> PeerMonitor::acceptPeer(const Socket& listener, const WorkerSecret& secret) {
    std::optional<Socket> connection = listener.accept();
    if (!connection)
        return std::nullopt;
    const std::optional<std::string> greeting = secret.verify(connection->receive().value_or(""));
    if (!greeting) { // An unauthenticated peer must not be able to end the run.
        connection->send("refused");
        return std::nullopt;
    }
    Unpacker fields(*greeting);
    const std::string name(fields.takeText());
    if (const std::string_view peerVersion = fields.takeText(); peerVersion != version())
        throw badInput(concat(name, " is Burnish ", peerVersion, ", and this is ", version(), "."),
                       "Install the same version on every machine.");
    const auto rank = fields.take<int>();
    if (fields.take<int>() != m_launch.worldSize || !m_names.at(rank).empty())
        throw badInput(name + " has another WORLD_SIZE, or a RANK that is taken.",
                       "Give every process the same WORLD_SIZE, and each a RANK of its own.");
    if (m_address.empty() || isLoopback(m_address))
        m_address = connection->address();
    m_names[rank] = name;
    m_ranks.push_back(rank);
    m_connections.push_back(std::move(*connection));
    return std::string(fields.takeText());
}

PeerMonitor::PeerMonitor(const Launch& launch, Socket toLeader, const WorkerSecret& secret, const std::string& device,
                         WorkerEvents events)
    : m_launch(launch), m_events(std::move(events)), m_names(launch.worldSize), m_ranks{0},
      m_address(toLeader.address()) {
    const std::string& name = m_names[launch.rank] = ownName(launch.rank, device);
    const std::string challenge = randomId();
    toLeader.send(
        secret.sign(Packer().add(name).add(version()).add(launch.rank).add(launch.worldSize).add(challenge).bytes()));
    m_connections.push_back(std::move(toLeader));
    for (const Stopwatch waited; Socket::waitReadable(m_connections, pollInterval).empty();)
        m_events.onWait(waited.seconds(), "the workers that have not yet connected to worker 0");
    const std::optional<std::string> answer = m_connections.front().receive();
    if (!answer)
        throw failure("Worker 0 ended before all the workers had connected.", "Its own messages say why.");
    const std::optional<std::string> welcome = secret.verify(*answer);
    Unpacker fields(welcome ? std::string_view(*welcome) : "");
    if (!welcome || fields.takeText() != challenge)
        throw badInput("This worker and worker 0 do not have the same secret.", secretRemedy);
    m_names.front() = fields.takeText();
    if (isLoopback(m_address)) // This is the leader's machine, and the leader knows by what address others reach it.
        m_address = fields.takeText();
    listen();
}

void PeerMonitor::listen() {
    m_thread = std::jthread([this](const std::stop_token& stop) {
        while (!stop.stop_requested())
            for (const size_t connection : Socket::waitReadable(m_connections, pollInterval))
                if (!handleMessage(connection, m_connections[connection].receive()))
                    return;
    });
}

// Returns whether to keep listening.
bool PeerMonitor::handleMessage(size_t connection, const std::optional<std::string>& message) {
    const std::string& sender = m_names[m_ranks[connection]];
    Error error = workerDied(sender);
    if (message) {
        Unpacker fields(*message);
        const auto type = fields.take<MessageType>();
        if (type == MessageType::Stop) {
            m_events.onStopAsked(sender);
            return true;
        }
        if (type == MessageType::Shutdown) {
            m_events.onShutdown();
            return false;
        }
        const auto kind = fields.take<ErrorKind>();
        const std::string problem(fields.takeText());
        error = Error(kind, problem, std::string(fields.takeText()));
    }
    if (m_launch.rank == 0)
        notifyPeers(error);
    {
        const std::scoped_lock lock(m_mutex);
        m_loss = error;
    }
    m_events.onLoss(error);
    return false;
}

void PeerMonitor::notifyPeers(const std::optional<Error>& error) const {
    const bool reportsForAll = m_launch.rank == 0 && !m_launch.storeFile.empty(); // Local workers share stderr.
    Packer fields;
    if (error && !reportsForAll)
        fields.add(MessageType::Failed).add(error->kind()).add(error->problem()).add(error->remedy());
    else
        fields.add(MessageType::Shutdown);
    for (const Socket& connection : m_connections)
        connection.send(fields.bytes());
}

std::optional<Error> PeerMonitor::loss() const {
    const std::scoped_lock lock(m_mutex);
    return m_loss;
}

void PeerMonitor::askToStop() const {
    m_connections.front().send(Packer().add(MessageType::Stop).bytes());
}

void PeerMonitor::leave(const std::optional<Error>& error) {
    m_thread = {};
    if (loss())
        return;
    if (error)
        notifyPeers(
            Error(error->kind(), concat(m_names[m_launch.rank], " has failed. ", error->problem()), error->remedy()));
    else
        notifyPeers({});
}

} // namespace burnish
