#include "runs/run_lock.h"

#include "core/error.h"
#include "core/hash.h"
#include "core/text.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <utility>

namespace burnish {
namespace {

using nlohmann::json;

// The holder claims room for both at the start, so that they can be rewritten on a full disk. Each holds a JSON object.
// Errands follow them, a line each, so that none overwrites another.
struct Slot {
    size_t offset = 0;
    size_t bytes = 0;
};

constexpr Slot statusSlot{0, 2048};
constexpr Slot commandSlot{2048, 2048};
constexpr size_t fileBytes = statusSlot.bytes + commandSlot.bytes;

std::string read(const File& file, Slot slot) {
    std::string text(slot.bytes, ' ');
    file.read(slot.offset, text);
    return text;
}

void write(File& file, Slot slot, const json& value) {
    std::string text = compactJson(value);
    if (text.size() > slot.bytes)
        throw badInput("That folder's path is too long to pass to the trainer.", "Choose one with a shorter path.");
    text.resize(slot.bytes, ' ');
    file.write(slot.offset, text);
}

// What is said through the file is a courtesy, which is never worth a run.
template <class Action>
bool attempt(const Action& action) {
    try {
        action();
        return true;
    } catch (const std::exception&) {
        return false;
    }
}

std::optional<Holder> readStatus(const File& file) {
    std::optional<Holder> holder;
    attempt([&] {
        const json status = json::parse(read(file, statusSlot));
        holder = Holder{status.at("id"), status.at("phase"), status.at("failed_saves"), status.at("trouble")};
    });
    return holder;
}

} // namespace

RunLock::RunLock(const RunFolder& run) : m_file(run.lock(), File::Mode::Update), m_holder{.id = randomId()} {
    if (!m_file.tryLock())
        throw badInput(concat("Another Burnish is training in ", run.root, "."),
                       "Stop that one first, or open the run in the window to watch it.");
    m_found = read(m_file, {0, std::min<size_t>(m_file.size(), fileBytes)});
    m_file.write(0, std::string(fileBytes, ' '));
    m_errandOffset = fileBytes;
    m_file.truncate(m_errandOffset);
    publish();
}

// An empty file says that the trainer ended properly. One that never began leaves the file as it was.
RunLock::~RunLock() {
    const std::string_view left = m_holder.phase == Holder::Phase::Preparing ? m_found : std::string_view();
    attempt([&] {
        m_file.truncate(left.size());
        m_file.write(0, left);
    });
}

void RunLock::publishPhase(Holder::Phase phase) {
    if (std::exchange(m_holder.phase, phase) != phase)
        publish();
}

void RunLock::publishTrouble(const std::string& trouble) {
    m_holder.failedSaves += trouble.empty() ? 0 : 1;
    if (!std::exchange(m_holder.trouble, trouble).empty() || !trouble.empty())
        publish();
}

void RunLock::publish() {
    attempt([&] {
        write(m_file, statusSlot,
              {{"id", m_holder.id},
               {"phase", m_holder.phase},
               {"failed_saves", m_holder.failedSaves},
               {"trouble", m_holder.trouble.substr(0, statusSlot.bytes / 2)}});
    });
}

std::optional<TrainerCommand> RunLock::takeErrand() {
    std::optional<TrainerCommand> trainerCommand;
    attempt([&] {
        const std::string lines =
            read(m_file, {m_errandOffset, std::max(m_file.size(), m_errandOffset) - m_errandOffset});
        const size_t end = lines.find('\n');
        if (end == std::string::npos)
            return;
        m_errandOffset += end + 1;
        if (const json given = json::parse(lines.substr(0, end)); given.at("for") == m_holder.id)
            trainerCommand = TrainerCommand{given.at("errand"), given.at("prompt")};
    });
    return trainerCommand;
}

std::optional<Command> RunLock::takeCommand() {
    if (const std::optional<TrainerCommand> trainerCommand = takeErrand())
        return *trainerCommand;
    std::optional<Command> command;
    attempt([&] {
        const json given = json::parse(read(m_file, commandSlot), nullptr, false);
        if (!given.is_object() || given.value("for", "") != m_holder.id || given.value("id", "") == m_lastCommand)
            return;
        m_lastCommand = given.value("id", "");
        if (given.contains("request"))
            command = given.at("request").get<Request>();
        else
            command = Answer{given.at("go_on"), given.at("folder").get<std::string>()};
    });
    return command;
}

std::optional<Holder> holderOf(const RunFolder& run) {
    std::optional<Holder> holder;
    attempt([&] {
        if (const File file(run.lock(), File::Mode::Read); file.isLockedByAnother())
            holder = readStatus(file).value_or(Holder());
    });
    return holder;
}

bool wasInterrupted(const RunFolder& run) {
    bool interrupted = false;
    attempt([&] {
        const File file(run.lock(), File::Mode::Read);
        interrupted = !file.isLockedByAnother() && readStatus(file);
    });
    return interrupted;
}

void sendCommand(const RunFolder& run, const Holder& holder, const Command& command) {
    json given{{"for", holder.id}, {"id", randomId()}};
    File file(run.lock(), File::Mode::Update);
    if (const auto* trainerCommand = std::get_if<TrainerCommand>(&command)) {
        given.update({{"errand", trainerCommand->kind}, {"prompt", trainerCommand->prompt}});
        if (file.size() >= fileBytes) // Otherwise the trainer has just ended.
            file.write(file.size(), compactJson(given) + "\n");
        return;
    }
    if (const auto* answer = std::get_if<Answer>(&command))
        given.update({{"go_on", answer->goOn}, {"folder", answer->otherFolder.string()}});
    else
        given["request"] = std::get<Request>(command);
    write(file, commandSlot, given);
}

} // namespace burnish
