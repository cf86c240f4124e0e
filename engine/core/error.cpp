#include "core/error.h"

#include "core/folder_descriptor.h"

#include <utility>

namespace burnish {

Error::Error(ErrorKind kind, std::string problem, std::string remedy, WantedSettings wanted)
    : m_kind(kind), m_problem(withRealPaths(std::move(problem))), m_remedy(withRealPaths(std::move(remedy))),
      m_wanted(std::move(wanted)) {}

Error Error::about(std::set<std::string> keys) const {
    Error error = *this;
    error.m_keys = std::move(keys);
    return error;
}

Error Error::withSystemCode(int code) const {
    Error error = *this;
    error.m_systemCode = code;
    return error;
}

Error badInput(std::string problem, std::string remedy, WantedSettings wanted) {
    return {ErrorKind::BadInput, std::move(problem), std::move(remedy), std::move(wanted)};
}

Error incompatible(std::string problem) {
    return {ErrorKind::Incompatible, std::move(problem), "Undo that change, or start a new run from these weights."};
}

Error failure(std::string problem, std::string remedy) {
    return {ErrorKind::Failure, std::move(problem), std::move(remedy)};
}

Error divergence(const std::string& cause) {
    return {
        ErrorKind::Divergence, "The run has diverged: " + cause + ".",
        "Train again, or resume an earlier checkpoint, with a lower `lr`. If it failed from its first step, check the "
        "model, or try `precision: fp32`."};
}

} // namespace burnish
