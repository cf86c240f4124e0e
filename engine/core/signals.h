#pragma once

namespace burnish {

// A program that a signal ends exits with this, plus the number of the signal.
inline constexpr int exitSignalBase = 128;

// From here on, SIGINT, SIGTERM and SIGHUP are only noted, so that a run can save before the program ends. Ctrl-C
// again, a second or more later, ends it at once.
void deferSignals();

// The first of those signals to arrive, or 0.
int deferredSignal();
// How many were SIGINT or SIGTERM, which someone means; a SIGHUP may be only a dropped connection.
int deliberateSignalCount();

} // namespace burnish
