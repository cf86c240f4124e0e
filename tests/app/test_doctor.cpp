#include "compute/cuda_requirements.h"
#include "compute/device.h"
#include "compute/device_lease.h"
#include "support/program.h"
#include "train/self_test.h"

#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <csignal>
#include <nlohmann/json.hpp>

using namespace burnish;
using namespace burnish::testing;

class TestDoctor : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void reportsInTextAndJson();
    void failsForANamedDeviceThatIsNotThere();
    void stopsAtCtrlC();
    void wrongNumbersFail();
    void exceptionsFailAndKernelsArePutBack();
    void readsWhatLibTorchWasBuiltFor();
    void explainsAnOldDriverOrCard();
};

void TestDoctor::reportsInTextAndJson() {
    Burnish burnish;
    const int exitCode = burnish.run("doctor --json --devices cpu,cpu");
    QVERIFY2(exitCode == 0, qPrintable(burnish.messages));
    const auto report = burnish.printedJson();
    QVERIFY(report.at("passed").get<bool>());
    QCOMPARE(report.at("versions").at("qt").get<std::string>(), qVersion());
    QCOMPARE(report.at("devices").size(), 1);

    std::map<std::string, nlohmann::json> checks;
    for (const auto& check : report.at("devices").at(0).at("checks"))
        checks[check.at("name")] = check;
    for (const char* name : {"fp32 outputs", "fp32 gradients", "losses", "exact resume"})
        QVERIFY2(checks.at(name).at("value").get<double>() <= checks.at(name).at("tolerance").get<double>(), name);
    QVERIFY(checks.at("speed").at("value").get<double>() > 0);
    if (checks.contains("bf16 outputs")) { // A very busy machine has no time for these.
        QCOMPARE(checks.at("TF32").at("result").get<std::string>(), "lacking");
        QVERIFY(checks.at("bf16 outputs").at("value").get<double>() > 1e-4); // Or it was not bf16.
    }

    VERIFY_CONTAINS(burnish.messages, "exact resume    passed   off by 0, tolerance 0");
    QVERIFY(!burnish.messages.contains(toQString(fs::canonical(programPath()).parent_path().parent_path())));
}

void TestDoctor::failsForANamedDeviceThatIsNotThere() {
    Burnish burnish;
    QCOMPARE(burnish.run("doctor --devices cuda:99"), 1);
    const QString text = burnish.process.readAllStandardOutput();
    VERIFY_CONTAINS(text, "NVIDIA driver");
    VERIFY_CONTAINS(text, "1 check failed. Not tested: cuda:99.");
    QCOMPARE(burnish.run("doctor --devices cpu,tpu"), 2);
    VERIFY_CONTAINS(burnish.messages, "--devices cannot be `cpu,tpu`");
    QCOMPARE(burnish.run("train --out run --devices cpu --devices cpu"), 2);
    VERIFY_CONTAINS(burnish.messages, "as in --devices cuda:0,cuda:1");
}

void TestDoctor::stopsAtCtrlC() {
    Burnish burnish;
    burnish.process.setChildProcessModifier([] { std::signal(SIGINT, SIG_DFL); }); // A background job ignores it.
    burnish.start("doctor");
    QVERIFY(burnish.process.waitForReadyRead(patience));
    kill(static_cast<pid_t>(burnish.process.processId()), SIGINT);
    burnish.finish();
    QCOMPARE(burnish.process.state(), QProcess::NotRunning);
    QVERIFY(!burnish.process.readAllStandardOutput().contains("checks passed"));
}

void TestDoctor::wrongNumbersFail() {
    const NamedTensors right{{"a", at::ones({4})}, {"b", at::ones({4})}};
    const auto withB = [&](float value) { return NamedTensors{*right.begin(), {"b", at::full({4}, value)}}; };
    QCOMPARE(compareValues("", withB(1.001F), right, 0.01).result, SelfTestCheck::Result::Passed);
    const SelfTestCheck off = compareValues("", withB(1.5), right, 0.01);
    QCOMPARE(off.result, SelfTestCheck::Result::Failed);
    QCOMPARE(off.value.value(), 0.25);
    QCOMPARE(off.note, "worst in b");
    QCOMPARE(compareValues("", withB(NAN), right, 0.01).result, SelfTestCheck::Result::Failed);
    QCOMPARE(compareValues("", {*right.begin()}, right, 0.01).result, SelfTestCheck::Result::Failed);

    QCOMPARE(compareBits("", withB(1), right).result, SelfTestCheck::Result::Passed);
    const SelfTestCheck lastBit = compareBits("", withB(std::nextafter(1.F, 2.F)), right);
    QCOMPARE(lastBit.result, SelfTestCheck::Result::Failed);
    QCOMPARE(lastBit.value.value(), 4);
}

// LibTorch knows this kind of device, but has no kernels for it.
void TestDoctor::exceptionsFailAndKernelsArePutBack() {
    const int threads = at::get_num_threads();
    chooseKernels(false, true);
    std::vector<SelfTestCheck> checks;
    selfTest(at::Device(at::kVE), [&](const SelfTestCheck& check) { checks.push_back(check); });
    QCOMPARE(checks.size(), 8);
    for (const SelfTestCheck& check : checks)
        QVERIFY(check.name == "TF32" || (check.result == SelfTestCheck::Result::Failed && !check.note.empty()));

    const at::Context& context = at::globalContext();
    QVERIFY(!context.deterministicAlgorithms() && context.allowTF32CuBLAS() && context.userEnabledMkldnn());
    QCOMPARE(at::get_num_threads(), threads);
}

void TestDoctor::readsWhatLibTorchWasBuiltFor() {
    const CudaRequirements needs =
        cudaRequirementsOf("12.6", "-gencode arch=compute_100,code=sm_100 -gencode arch=compute_61,code=sm_61");
    QCOMPARE(needs.version, 12060);
    QCOMPARE(needs.capability, 61);
    QCOMPARE(cudaRequirementsOf("13.0", "").capability, 75);
    QCOMPARE(cudaRequirementsOf("", "").version, 0);
}

void TestDoctor::explainsAnOldDriverOrCard() {
    const CudaRequirements needs{13020, 75};
    QCOMPARE(driverProblem(13000, needs), "");
    QCOMPARE(driverProblem(0, needs), "");
    QCOMPARE(driverProblem(12040, {}), "");
    for (const char* part : {"for CUDA 12.4", "580 or later", "LIBTORCH_ROOT", "CPU"})
        VERIFY_CONTAINS(driverProblem(12040, needs), part);
    QVERIFY(!toQString(driverProblem(11040, needs)).contains("LIBTORCH_ROOT")); // None for CUDA 11 is new enough.

    QCOMPARE(cardProblem({"T4", 0, 75}, needs), "");
    for (const char* part : {"GTX 1080", "6.1", "7.5", "LIBTORCH_ROOT", "CPU"})
        VERIFY_CONTAINS(cardProblem({"GTX 1080", 0, 61}, needs), part);
    VERIFY_CONTAINS(cardProblem({"K80", 0, 37}, needs), "newer card");
}

REGISTER_SUITE(TestDoctor)
#include "test_doctor.moc"
