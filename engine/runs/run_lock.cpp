#include "runs/run_lock.h"

#include "core/error.h"
#include "core/hash.h"
#include "core/text.h"

#include <algorithm>
#include <array>

namespace burnish {
namespace {

constexpr size_t statusBytes = 1024; // Always this long, so that it can be rewritten on a full disk.
constexpr std::array<std::string_view, 3> phaseNames{"preparing", "training", "paused"};
constexpr std::array<std::string_view, 3> requestNames{"train", "pause", "stop"};

std::string statusText(const Holder& holder) {
    std::string text = concat(holder.id, "\n", phaseNames.at(static_cast<size_t>(holder.phase)), "\n", holder.trouble);
    text.resize(statusBytes, ' ');
    return text;
}

std::string startOf(const File& file) {
    std::string text(std::min<uint64_t>(file.size(), statusBytes), ' ');
    file.read(0, text);
    return text;
}

std::string requestText(const Holder& holder, Request request) {
    return concat(holder.id, " ", requestNames.at(static_cast<size_t>(request)), "\n");
}

// What is said through the folder is a courtesy, which is never worth a run.
template <class Action>
bool attempt(const Action& action) {
    try {
        action();
        return true;
    } catch (const std::exception&) {
        return false;
    }
}

} // namespace

RunLock::RunLock(RunFolder run)
    : m_run(std::move(run)), m_file(m_run.lock(), File::Mode::Update), m_holder{.id = randomId()} {
    if (!m_file.tryLock())
        throw badInput(concat("Another Burnish is training in ", m_run.root, "."),
                       "Stop that one first, or choose another folder for this run.");
    m_found = startOf(m_file);
    m_file.write(0, statusText(m_holder));
}

// An empty file says that the trainer ended properly. One that never began leaves the file as it was.
RunLock::~RunLock() {
    const std::string_view left = m_holder.phase == Holder::Phase::Preparing ? m_found : std::string_view();
    attempt([&] {
        m_file.truncate(left.size());
        m_file.write(0, left);
    });
}

void RunLock::publish(Holder::Phase phase, const std::string& trouble) {
    const Holder holder{m_holder.id, phase, trouble};
    if (std::exchange(m_holder, holder) != holder)
        attempt([&] { m_file.write(0, statusText(holder)); });
}

std::optional<Request> RunLock::takeRequest() const {
    std::string text;
    if (!isFile(m_run.request()) || !attempt([&] { text = readFile(m_run.request(), statusBytes); }))
        return std::nullopt;
    removeQuietly(m_run.request());
    for (const Request request : {Request::Train, Request::Pause, Request::Stop})
        if (text == requestText(m_holder, request))
            return request;
    return std::nullopt;
}

std::optional<Holder> holderOf(const RunFolder& run) {
    std::optional<Holder> holder;
    attempt([&] {
        const File file(run.lock(), File::Mode::Read);
        if (!file.isLockedByAnother())
            return;
        holder.emplace();
        const std::vector<std::string> lines = split(startOf(file), '\n');
        const auto* phase = std::ranges::find(phaseNames, lines.at(1));
        if (phase != phaseNames.end())
            holder = {lines[0], static_cast<Holder::Phase>(phase - phaseNames.begin()),
                      std::string(trimmed(lines.at(2)))};
    });
    return holder;
}

bool wasInterrupted(const RunFolder& run) {
    return !holderOf(run) && stampOf(run.lock()).bytes > 0;
}

void sendRequest(const RunFolder& run, const Holder& holder, Request request) {
    writeDurably(run.request(), requestText(holder, request));
}

} // namespace burnish
