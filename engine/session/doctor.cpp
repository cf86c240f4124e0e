#include "session/doctor.h"

#include "compute/device.h"
#include "compute/gpus.h"
#include "core/error.h"
#include "core/installation.h"
#include "core/os_resources.h"
#include "core/text.h"
#include "train/self_test.h"

namespace burnish {
namespace {

// With no GPU, cuda:0 is still listed, so that the report says why it is unusable.
std::vector<at::Device> devicesOf(const std::string& list) {
    std::vector<at::Device> devices;
    if (list.empty()) {
        devices.emplace_back(at::kCPU);
        for (size_t index = 0; index < std::max<size_t>(1, cudaRuntime().gpus.size()); ++index)
            devices.push_back(gpuDevice(index));
        return devices;
    }
    for (const std::string& word : split(list, ','))
        if (const at::Device device = parseDevice(trimmed(word), list); std::ranges::count(devices, device) == 0)
            devices.push_back(device);
    return devices;
}

// Error messages contain paths, which may reveal the user's name.
std::string redactFolders(std::string message) {
    const std::array<std::pair<std::string, std::string>, 3> folders{
        {{pluginsFolder(), "lib/burnish"}, {resourcesFolder(), "share/burnish"}, {environmentVariable("HOME"), "~"}}};
    for (const auto& [folder, placeholder] : folders)
        for (size_t at = 0; folder.size() > 1 && (at = message.find(folder, at)) != std::string::npos;
             at += placeholder.size())
            message.replace(at, folder.size(), placeholder);
    return message;
}

std::string padded(std::string text, size_t width) {
    text.resize(std::max(width, text.size() + 1), ' ');
    return text;
}

std::string describe(const SelfTestCheck& check) {
    std::string finding = check.note;
    if (check.value && check.tolerance)
        finding = concat("off by ", formatShort(*check.value), ", tolerance ", formatShort(*check.tolerance),
                         finding.empty() ? "" : ": ", finding);
    else if (check.value)
        finding = concat(*check.value < 1000 ? formatShort(*check.value) : formatFixed(*check.value, 0), " ", finding);
    const std::string result = check.result == SelfTestCheck::Result::Failed ? "FAILED" : nameOf(check.result);
    return concat("  ", trimmed(padded(check.name, 16) + padded(result, 9) + finding));
}

DeviceReport identify(at::Device device) {
    if (device.is_cpu())
        return {device.str(), chooseDevice("cpu").name};
    DeviceReport report{device.str(), "", redactFolders(probeDevice(device).cause)};
    if (device.index() < std::ssize(cudaRuntime().gpus)) {
        const Gpu& gpu = cudaRuntime().gpus.at(device.index());
        report.name =
            concat(gpu.name, ", ", formatBytes(gpu.bytes), ", compute capability ", formatCapability(gpu.capability));
    }
    return report;
}

DeviceReport examine(at::Device device, bool wasNamed, std::ostream& text) {
    DeviceReport report = identify(device);
    text << '\n' << report.device << (report.name.empty() ? "" : ": ") << report.name << '\n' << std::flush;
    const auto record = [&](SelfTestCheck check) {
        check.note = redactFolders(check.note);
        text << describe(check) << '\n' << std::flush;
        report.checks.push_back(std::move(check));
    };
    if (report.problem.empty())
        selfTest(chooseDevice(report.device).device, record);
    else if (wasNamed)
        record({.name = "usable", .result = SelfTestCheck::Result::Failed, .note = report.problem});
    else
        text << "  Cannot be used: " << report.problem << ".\n";
    return report;
}

std::string verdictOf(const DoctorReport& report) {
    const int64_t failed = report.count(SelfTestCheck::Result::Failed);
    const int64_t skipped = report.count(SelfTestCheck::Result::Skipped);
    std::vector<std::string> untested;
    for (const DeviceReport& device : report.devices)
        if (!device.problem.empty())
            untested.push_back(device.device);
    return concat(failed > 0
                      ? counted(failed, "check") + " failed."
                      : concat("All ", counted(report.count(SelfTestCheck::Result::Passed), "check"), " passed."),
                  skipped > 0 ? concat(" There was no time for ", skipped, " more.") : "",
                  untested.empty() ? "" : concat(" Not tested: ", join(untested, ", "), "."));
}

} // namespace

int64_t DoctorReport::count(SelfTestCheck::Result result) const {
    int64_t found = 0;
    for (const DeviceReport& device : devices)
        found += std::ranges::count(device.checks, result, &SelfTestCheck::result);
    return found;
}

DoctorReport runDiagnostics(const std::string& devices, const std::string& qtVersion, std::ostream& text) {
    const std::vector<at::Device> chosen = devicesOf(devices);
    DoctorReport report{listVersions(qtVersion), {}, selfTestReference};
    for (const VersionInfo& version : report.versions)
        text << padded(version.title, 15) << version.value << '\n';
    text << "\nEach device is tested alone, and compared with " << report.reference << ".\n" << std::flush;
    for (const at::Device device : chosen)
        report.devices.push_back(examine(device, !devices.empty(), text));
    text << '\n' << verdictOf(report) << '\n' << std::flush;
    return report;
}

const char* nameOf(SelfTestCheck::Result result) {
    return std::array{"passed", "failed", "lacking", "skipped"}.at(static_cast<size_t>(result));
}

} // namespace burnish
