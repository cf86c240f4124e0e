#include "distributed/peer_monitor.h"

#include "core/hash.h"
#include "core/installation.h"
#include "core/machine.h"
#include "core/packing.h"
#include "core/stopwatch.h"
#include "core/text.h"

namespace burnish {
namespace {

constexpr std::chrono::milliseconds pollInterval(20);

enum class Word : std::uint8_t { Stop, Failed, Farewell };

std::string ownName(int rank, const std::string& device) {
    return concat("Worker ", rank, " (", device, device.empty() ? "" : ", ", "process ", processId(), " on ",
                  hostName(), ")");
}

Error deathOf(const std::string& worker) {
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

PeerMonitor::PeerMonitor(const Launch& launch, const Socket& door, const WorkerSecret& secret, WorkerEvents events)
    : m_launch(launch), m_events(std::move(events)), m_names(launch.size) {
    m_names.front() = ownName(0, "");
    std::vector<std::string> challenges; // For each line.
    for (const Stopwatch waited; std::ssize(m_lines) < launch.size - 1;) {
        m_events.onWait(waited.seconds(), describeMissing(m_names));
        if (Socket::await({&door, 1}, pollInterval).empty())
            continue;
        if (std::optional<std::string> challenge = admit(door, secret))
            challenges.push_back(std::move(*challenge));
    }
    for (size_t line = 0; line < m_lines.size(); ++line)
        m_lines[line].send(secret.sign(Packer().add(challenges[line]).add(m_names.front()).add(m_address).bytes()));
    listen();
}

std::optional<std::string> PeerMonitor::admit(const Socket& door, const WorkerSecret& secret) {
    std::optional<Socket> line = door.accept();
    if (!line)
        return std::nullopt;
    const std::optional<std::string> greeting = secret.verify(line->receive().value_or(""));
    if (!greeting) { // It is told, but must not be able to end the run.
        line->send("refused");
        return std::nullopt;
    }
    Unpacker words(*greeting);
    const std::string name(words.takeText());
    if (const std::string_view theirs = words.takeText(); theirs != version())
        throw badInput(concat(name, " is Burnish ", theirs, ", and this is ", version(), "."),
                       "Install the same version on every machine.");
    const auto rank = words.take<int>();
    if (words.take<int>() != m_launch.size || !m_names.at(rank).empty())
        throw badInput(name + " has another WORLD_SIZE, or a RANK that is taken.",
                       "Give every process the same WORLD_SIZE, and each a RANK of its own.");
    if (m_address.empty() || isLoopback(m_address))
        m_address = line->address();
    m_names[rank] = name;
    m_ranks.push_back(rank);
    m_lines.push_back(std::move(*line));
    return std::string(words.takeText());
}

PeerMonitor::PeerMonitor(const Launch& launch, Socket toLeader, const WorkerSecret& secret, const std::string& device,
                         WorkerEvents events)
    : m_launch(launch), m_events(std::move(events)), m_names(launch.size), m_ranks{0}, m_address(toLeader.address()) {
    const std::string& name = m_names[launch.rank] = ownName(launch.rank, device);
    const std::string challenge = randomId();
    toLeader.send(
        secret.sign(Packer().add(name).add(version()).add(launch.rank).add(launch.size).add(challenge).bytes()));
    m_lines.push_back(std::move(toLeader));
    for (const Stopwatch waited; Socket::await(m_lines, pollInterval).empty();)
        m_events.onWait(waited.seconds(), "the workers that worker 0 still lacks");
    const std::optional<std::string> answer = m_lines.front().receive();
    if (!answer)
        throw failure("Worker 0 ended before all the workers had met.", "Its own messages say why.");
    const std::optional<std::string> welcome = secret.verify(*answer);
    Unpacker words(welcome ? std::string_view(*welcome) : "");
    if (!welcome || words.takeText() != challenge)
        throw badInput("This worker and worker 0 do not have the same secret.", secretRemedy);
    m_names.front() = words.takeText();
    if (isLoopback(m_address)) // This is the leader's machine, and the leader knows by what address others reach it.
        m_address = words.takeText();
    listen();
}

void PeerMonitor::listen() {
    m_listener = std::jthread([this](const std::stop_token& leaving) {
        while (!leaving.stop_requested())
            for (const size_t line : Socket::await(m_lines, pollInterval))
                if (!hear(line, m_lines[line].receive()))
                    return;
    });
}

// Returns whether there is more to listen for.
bool PeerMonitor::hear(size_t line, const std::optional<std::string>& message) {
    const std::string& speaker = m_names[m_ranks[line]];
    Error error = deathOf(speaker);
    if (message) {
        Unpacker words(*message);
        const auto word = words.take<Word>();
        if (word == Word::Stop) {
            m_events.onStopAsked(speaker);
            return true;
        }
        if (word == Word::Farewell) {
            m_events.onDismissed();
            return false;
        }
        const auto kind = words.take<ErrorKind>();
        const std::string problem(words.takeText());
        error = Error(kind, problem, std::string(words.takeText()));
    }
    if (m_launch.rank == 0)
        tellAll(error);
    {
        const std::scoped_lock lock(m_mutex);
        m_loss = error;
    }
    m_events.onLoss(error);
    return false;
}

void PeerMonitor::tellAll(const std::optional<Error>& error) const {
    const bool speaksForAll = m_launch.rank == 0 && !m_launch.storeFile.empty(); // They share its terminal.
    Packer words;
    if (error && !speaksForAll)
        words.add(Word::Failed).add(error->kind()).add(error->problem()).add(error->remedy());
    else
        words.add(Word::Farewell);
    for (const Socket& line : m_lines)
        line.send(words.bytes());
}

std::optional<Error> PeerMonitor::loss() const {
    const std::scoped_lock lock(m_mutex);
    return m_loss;
}

void PeerMonitor::askToStop() const {
    m_lines.front().send(Packer().add(Word::Stop).bytes());
}

void PeerMonitor::leave(const std::optional<Error>& error) {
    m_listener = {};
    if (loss())
        return;
    if (error)
        tellAll(
            Error(error->kind(), concat(m_names[m_launch.rank], " has failed. ", error->problem()), error->remedy()));
    else
        tellAll({});
}

} // namespace burnish
