#include "core/os_resources.h"
#include "support/local_index.h"
#include "support/program.h"

using namespace burnish;
using namespace burnish::testing;

namespace {

// A copy of the program on a machine with a driver, whose CUDA plugin does not load.
class Installed {
public:
    explicit Installed(const LocalIndex& index) : m_program(m_scratch.copy(programPath(), "bin/burnish")) {
        m_scratch.write("lib/burnish/libburnish_cuda.so", "");
        m_scratch.write("lib/burnish/cuda-libraries.txt", index.pins());
        fs::create_directory(m_scratch / "share");
        fs::create_symlink(resourcesFolder(), m_scratch / "share/burnish");
        environment.insert("LD_LIBRARY_PATH", toQString(fakeDriverFolder()));
        environment.insert("XDG_CACHE_HOME", toQString(m_scratch / "cache"));
    }

    // Its exit code, and all that it prints.
    QString run(const QString& arguments) const {
        QProcess process;
        process.setProcessEnvironment(environment);
        process.setProcessChannelMode(QProcess::MergedChannels);
        process.start(toQString(m_program), QProcess::splitCommand(arguments));
        process.waitForFinished(patience);
        return QString("%1: %2").arg(process.exitCode()).arg(process.readAll());
    }

    QProcessEnvironment environment = QProcessEnvironment::systemEnvironment();

private:
    Scratch m_scratch;
    fs::path m_program;
};

} // namespace

class TestInstallation : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void pointsToTheCudaLibrariesAndFetchesThem();
    void doesNotOfferWhatWouldNotHelp();
    void readsItsOwnPins();
    void followsTheXdgConventions();
    void completesInBash_data();
    void completesInBash();
    void describesEveryCommand();
    void explainsADisplayThatCannotBeUsed();
};

void TestInstallation::pointsToTheCudaLibrariesAndFetchesThem() {
    const LocalIndex index;
    Installed burnish(index);
    burnish.environment.insert("HF_HUB_OFFLINE", "1"); // It is about another server.
    const std::string size = formatBytes(index.libraries.downloadBytes());
    VERIFY_CONTAINS(burnish.run("doctor --devices cuda"), concat("`burnish fetch-cuda` downloads them (", size, ")"));

    const QString fetching = burnish.run("fetch-cuda");
    VERIFY_CONTAINS(fetching, concat("0: Downloading ", size));
    VERIFY_CONTAINS(fetching, "are in place");
    VERIFY_CONTAINS(burnish.run("fetch-cuda"), "0: The CUDA libraries are here already");
    VERIFY_CONTAINS(burnish.run("doctor --devices cuda"), "and fetch them again");
}

void TestInstallation::doesNotOfferWhatWouldNotHelp() {
    const LocalIndex index;
    Installed burnish(index);
    burnish.environment.insert("FAKE_CAPABILITY", "35");
    VERIFY_CONTAINS(burnish.run("doctor --devices cuda"), "the Fake card is too old");
    burnish.environment.insert("FAKE_CUDA_ERROR", "100");
    VERIFY_CONTAINS(burnish.run("doctor --devices cuda"), "the NVIDIA driver finds no GPU");
    burnish.environment.insert("FAKE_CUDA_VERSION", "11040");
    VERIFY_CONTAINS(burnish.run("doctor --devices cuda"), "the NVIDIA driver is too old");
    VERIFY_CONTAINS(burnish.run("fetch-cuda"), "warning: This machine will not be able to use them");
}

void TestInstallation::readsItsOwnPins() {
    const CudaLibraries libraries = pinnedCudaLibraries();
    if (libraries.wheels.empty())
        QSKIP("This build has a LibTorch of its own.");
    QCOMPARE(libraries.wheels.front().name, "nvidia-cublas");
    VERIFY_CONTAINS(contentOf(testsFolder() / "../docs/installing.md"), formatBytes(libraries.downloadBytes()));
}

void TestInstallation::followsTheXdgConventions() {
    const QByteArray home = qgetenv("HOME");
    qputenv("HOME", "/home/one");
    qputenv("XDG_CONFIG_HOME", "/settings");
    qputenv("XDG_DATA_HOME", "relative");
    QCOMPARE(userConfigFolder(), "/settings/burnish");
    QCOMPARE(userDataFolder(), "/home/one/.local/share/burnish");

    qunsetenv("HOME");
    QCOMPARE(userDataFolder(), homeFolder() / ".local/share/burnish");
    QVERIFY(homeFolder().is_absolute());
    qputenv("HOME", home);
}

void TestInstallation::completesInBash_data() {
    QTest::addColumn<QString>("words");
    QTest::addColumn<QString>("expected");
    QTest::newRow("a command") << "ex" << "export extract example";
    QTest::newRow("no hidden command") << "w" << "";
    QTest::newRow("a flag") << "train --st" << "--stop-at";
    QTest::newRow("a choice") << "export run --format co" << "comfy";
    QTest::newRow("a choice by its place") << "example k" << "kanji";
    QTest::newRow("a path is left to the shell") << "train --out k" << "";
}

void TestInstallation::completesInBash() {
    QFETCH(const QString, words);
    QFETCH(const QString, expected);
    const QString script =
        R"(source <("$0" completions bash); COMP_WORDS=(burnish $1); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
                              _burnish burnish "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}" && echo "=${COMPREPLY[*]}")";
    QProcess bash;
    bash.start("bash", {"-c", script, toQString(programPath()), words});
    QVERIFY(bash.waitForFinished(patience));
    QCOMPARE(QString(bash.readAll()), "=" + expected + "\n");
}

void TestInstallation::describesEveryCommand() {
    Burnish burnish;
    const std::map<QString, QString> expected{
        {"man-page", ".SS \\&burnish fetch\\-cuda\n"},
        {"completions fish", "-n '__fish_seen_subcommand_from export' -l format -r -f -a 'burn comfy "},
        {"completions zsh", "checkpoints:'List and verify a run'\\''s checkpoints'"}};
    for (const auto& [command, part] : expected) {
        QCOMPARE(burnish.run(command), 0);
        const QString text = burnish.process.readAllStandardOutput();
        VERIFY_CONTAINS(text, part);
        QVERIFY(!text.contains("STORE"));
    }
}

void TestInstallation::explainsADisplayThatCannotBeUsed() {
    const LocalIndex index;
    Installed burnish(index);
    burnish.environment.insert("QT_QPA_PLATFORM", "absent");
    const QString outcome = burnish.run("");
    if (outcome.contains("no window"))
        QSKIP("This build has no window.");
    QVERIFY2(outcome.startsWith("2: "), qPrintable(outcome));
    VERIFY_CONTAINS(outcome, "error: The studio cannot open on this display.");
}

REGISTER_SUITE(TestInstallation)
#include "test_installation.moc"
