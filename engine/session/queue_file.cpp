#include "session/queue_file.h"

#include "core/error.h"
#include "core/text.h"
#include "formats/json_file.h"

#include <algorithm>
#include <array>

namespace burnish {
namespace {

constexpr int formatVersion = 1;
constexpr std::array<std::string_view, 4> stateNames{"waiting", "begun", "finished", "failed"};

fs::path lockBeside(fs::path path) {
    createFolder(path.parent_path());
    return path.replace_extension(".lock");
}

} // namespace

QueueFile::QueueFile(fs::path path) : m_path(std::move(path)), m_lock(lockBeside(m_path), File::Mode::Update) {
    if (!m_lock.tryLock())
        throw badInput("Another Burnish window holds the queue.", "Use the queue there, or close that window.");
}

std::vector<QueuedRun> QueueFile::read() const {
    if (!isFile(m_path))
        return {};
    const std::string remedy = "Fix the file, or move it away to start with an empty queue.";
    try {
        const nlohmann::json json = readJsonObject(m_path);
        if (json.at("format") > formatVersion)
            throw badInput(concat(m_path, " was written by a newer Burnish."), "");
        std::vector<QueuedRun> runs;
        for (const nlohmann::json& run : json.at("runs").get<std::vector<nlohmann::json>>()) {
            const auto* state = std::ranges::find(stateNames, run.at("state").get<std::string>());
            if (state == stateNames.end())
                throw badInput(concat(m_path, " holds a run in an unknown state."), "");
            runs.push_back({run.at("name"), run.at("recipe"), static_cast<QueuedRun::State>(state - stateNames.begin()),
                            run.at("folder").get<std::string>(), run.at("outcome")});
        }
        return runs;
    } catch (const nlohmann::json::exception&) {
        throw badInput(concat(m_path, " is not a queue of runs: a field is missing, or of the wrong type."), remedy);
    } catch (const Error& error) {
        throw badInput(error.problem(), remedy);
    }
}

void QueueFile::write(const std::vector<QueuedRun>& runs) const {
    auto list = nlohmann::ordered_json::array();
    for (const QueuedRun& run : runs)
        list.push_back({{"name", run.name},
                        {"state", stateNames.at(static_cast<size_t>(run.state))},
                        {"folder", run.folder.string()},
                        {"outcome", run.outcome},
                        {"recipe", run.recipe}});
    writeJson(m_path, {{"format", formatVersion}, {"runs", list}});
}

} // namespace burnish
