#pragma once

#include <cstdint>
#include <exception>
#include <map>
#include <set>
#include <string>

namespace burnish {

enum class ErrorKind : std::uint8_t {
    BadInput,        // A file, a recipe or an argument is wrong.
    Damage,          // Bad input: a checkpoint is corrupt.
    Incompatible,    // Bad input: a checkpoint cannot resume under these settings, but can start a new run.
    Failure,         // The input was fine, but the work could not be done.
    Divergence,      // Training gave values that are not finite, so its state is worthless.
    OutOfHostMemory, // These two may be avoided by a memory plan that uses less.
    OutOfGpuMemory,
};

// Recipe keys, each with a suggested value if one is known.
using WantedSettings = std::map<std::string, std::string>;

// What happened and to what, and what to do next. Both are whole sentences meant for the user.
class Error : public std::exception {
public:
    Error(ErrorKind kind, std::string problem, std::string remedy, WantedSettings wanted = {});

    ErrorKind kind() const { return m_kind; }
    bool isBadInput() const { return m_kind < ErrorKind::Failure; }
    const std::string& problem() const { return m_problem; }
    const std::string& remedy() const { return m_remedy; }
    const WantedSettings& wanted() const { return m_wanted; } // Those that the remedy asks for.
    const std::set<std::string>& keys() const { return m_keys; }
    bool isAbout(const std::string& key) const { return m_keys.contains(key); }
    int systemCode() const { return m_systemCode; } // The errno of a failed write, or 0.
    std::string withRemedy() const { return m_problem + " " + m_remedy; }
    const char* what() const noexcept override { return m_problem.c_str(); }

    // Copies that name the recipe keys at fault, or the errno.
    Error about(std::set<std::string> keys) const;
    Error withSystemCode(int code) const;

private:
    ErrorKind m_kind;
    std::string m_problem;
    std::string m_remedy;
    WantedSettings m_wanted;
    std::set<std::string> m_keys;
    int m_systemCode = 0;
};

Error badInput(std::string problem, std::string remedy, WantedSettings wanted = {});
Error incompatible(std::string problem);
Error failure(std::string problem, std::string remedy);
// `cause` is a clause, such as "the loss at step 7 is not finite".
Error divergence(const std::string& cause);

} // namespace burnish
