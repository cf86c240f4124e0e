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

// The status and command slots each hold a JSON object. They are preallocated, so they can be rewritten on a full disk.
// Each TrainerCommand is appended after them as a line, so that none overwrites another.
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

// Messaging is best-effort, and must never end a run.
template <class Action>
void ignoreErrors(const Action& action) {
    try {
        action();
    } catch (const std::exception&) {
        return;
    }
}

std::optional<Holder> readStatus(const File& file) {
    std::optional<Holder> holder;
    ignoreErrors([&] {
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
    m_previousContent = read(m_file, {0, std::min<size_t>(m_file.size(), fileBytes)});
    m_file.write(0, std::string(fileBytes, ' '));
    m_queueOffset = fileBytes;
    m_file.truncate(m_queueOffset);
    publish();
}

// An empty file marks a clean exit. A trainer that never began restores the previous content.
RunLock::~RunLock() {
    const std::string_view left = m_holder.phase == Holder::Phase::Preparing ? m_previousContent : std::string_view();
    ignoreErrors([&] {
        m_file.truncate(left.size());
        m_file.write(0, left);
    });
}

void RunLock::publishPhase(Holder::Phase phase) {
    if (std::exchange(m_holder.phase, phase) != phase)
        publish();
}

void RunLock::publishSaveError(const std::string& saveError) {
    m_holder.failedSaves += saveError.empty() ? 0 : 1;
    if (!std::exchange(m_holder.saveError, saveError).empty() || !saveError.empty())
        publish();
}

void RunLock::publish() {
    ignoreErrors([&] {
        write(m_file, statusSlot,
              {{"id", m_holder.id},
               {"phase", m_holder.phase},
               {"failed_saves", m_holder.failedSaves},
               {"trouble", m_holder.saveError.substr(0, statusSlot.bytes / 2)}});
    });
}

std::optional<TrainerCommand> RunLock::popQueuedCommand() {
    std::optional<TrainerCommand> trainerCommand;
    ignoreErrors([&] {
        const std::string lines = read(m_file, {m_queueOffset, std::max(m_file.size(), m_queueOffset) - m_queueOffset});
        const size_t end = lines.find('\n');
        if (end == std::string::npos)
            return;
        m_queueOffset += end + 1;
        if (const json message = json::parse(lines.substr(0, end)); message.at("for") == m_holder.id)
            trainerCommand = TrainerCommand{message.at("errand"), message.at("prompt")};
    });
    return trainerCommand;
}

std::optional<Command> RunLock::takeCommand() {
    if (const std::optional<TrainerCommand> trainerCommand = popQueuedCommand())
        return *trainerCommand;
    std::optional<Command> command;
    ignoreErrors([&] {
        const json message = json::parse(read(m_file, commandSlot), nullptr, false);
        if (!message.is_object() || message.value("for", "") != m_holder.id || message.value("id", "") == m_lastCommand)
            return;
        m_lastCommand = message.value("id", "");
        if (message.contains("request"))
            command = message.at("request").get<Request>();
        else
            command = Answer{message.at("go_on"), message.at("folder").get<std::string>()};
    });
    return command;
}

std::optional<Holder> holderOf(const RunFolder& run) {
    std::optional<Holder> holder;
    ignoreErrors([&] {
        if (const File file(run.lock(), File::Mode::Read); file.isLockedByAnother())
            holder = readStatus(file).value_or(Holder());
    });
    return holder;
}

bool wasInterrupted(const RunFolder& run) {
    bool interrupted = false;
    ignoreErrors([&] {
        const File file(run.lock(), File::Mode::Read);
        interrupted = !file.isLockedByAnother() && readStatus(file);
    });
    return interrupted;
}

void sendCommand(const RunFolder& run, const Holder& holder, const Command& command) {
    json message{{"for", holder.id}, {"id", randomId()}};
    File file(run.lock(), File::Mode::Update);
    if (const auto* trainerCommand = std::get_if<TrainerCommand>(&command)) {
        message.update({{"errand", trainerCommand->kind}, {"prompt", trainerCommand->prompt}});
        if (file.size() >= fileBytes) // Otherwise the trainer has just ended.
            file.write(file.size(), compactJson(message) + "\n");
        return;
    }
    if (const auto* answer = std::get_if<Answer>(&command))
        message.update({{"go_on", answer->proceed}, {"folder", answer->otherFolder.string()}});
    else
        message["request"] = std::get<Request>(command);
    write(file, commandSlot, message);
}

} // namespace burnish
