#pragma once

namespace burnish {

// The exit code after a signal is this plus the signal's number.
inline constexpr int exitSignalBase = 128;

// From here on, SIGINT, SIGTERM and SIGHUP are only recorded, so that a run can save before the program ends. A second
// Ctrl-C, a second or more later, exits at once.
void deferSignals();

// The first of those signals to arrive, or 0.
int deferredSignal();
// The count of SIGINT and SIGTERM. SIGHUP is left out, since it may be only a dropped connection.
int deliberateSignalCount();

} // namespace burnish
