#pragma once

#include "session/versions.h"
#include "train/self_test_check.h"

#include <ostream>

namespace burnish {

struct DeviceReport {
    std::string device; // As --devices names it.
    std::string name;
    std::string problem; // Why it cannot be used, if it cannot.
    std::vector<SelfTestCheck> checks;
};

// Contains no user name or home folder, so it is safe to share.
struct DoctorReport {
    std::vector<VersionInfo> versions;
    std::vector<DeviceReport> devices;
    std::string reference; // What the devices were compared with.

    int64_t count(SelfTestCheck::Result result) const;
};

// Tests the devices of a list such as "cpu,cuda:1", or all of them if it is empty. A device that cannot be used is a
// failure only if the list names it. Each line of the report goes to `text` as soon as it is known, so that a crash or
// a hang shows where it came.
DoctorReport runDiagnostics(const std::string& devices, const std::string& qtVersion, std::ostream& text);

const char* nameOf(SelfTestCheck::Result result);

} // namespace burnish
