#include "session/doctor.h"

#include "app/commands.h"
#include "app/output.h"

#include <QtGlobal>
#include <iostream>

namespace burnish {
namespace {

Json toJson(const SelfTestCheck& check) {
    return {{"name", check.name},
            {"result", nameOf(check.result)},
            {"value", orNull(check.value)},
            {"tolerance", orNull(check.tolerance)},
            {"note", check.note}};
}

Json toJson(const DeviceReport& device) {
    Json checks = Json::array();
    for (const SelfTestCheck& check : device.checks)
        checks.push_back(toJson(check));
    return {{"device", device.device},
            {"name", device.name},
            {"usable", device.problem.empty()},
            {"problem", device.problem},
            {"checks", checks}};
}

} // namespace

// Signals are not deferred: there is nothing to save, and a driver that hangs must not outlast Ctrl-C.
int runDoctor(const DoctorArguments& arguments) {
    const DoctorReport report = runDiagnostics(arguments.devices, qVersion(), arguments.json ? std::cerr : std::cout);
    const bool passed = report.count(SelfTestCheck::Result::Failed) == 0;
    if (arguments.json) {
        Json json{{"passed", passed}, {"reference", report.reference}};
        for (const VersionInfo& version : report.versions)
            json["versions"][version.key] = version.value;
        for (const DeviceReport& device : report.devices)
            json["devices"].push_back(toJson(device));
        printJson(json);
    }
    return passed ? 0 : exitFailure;
}

} // namespace burnish
