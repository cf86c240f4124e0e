// docs/architecture.md says what this asks of the manual's pages.

#include "support/program.h"

#include <QDir>
#include <QFileInfo>
#include <QRegularExpression>

using namespace burnish;
using namespace burnish::testing;

namespace {

QDir sourceFolder() {
    return {toQString(testsFolder().parent_path())};
}

QStringList allPages() {
    QStringList pages{"README.md"};
    for (const QString& name : QDir(sourceFolder().filePath("docs")).entryList({"*.md"}))
        pages << "docs/" + name;
    return pages;
}

// The first group of each match. In the pattern, ^ and $ are a line's ends.
QStringList findAll(const QString& pattern, const QString& text) {
    QStringList found;
    for (const auto& match : QRegularExpression(pattern, QRegularExpression::MultilineOption).globalMatch(text))
        found << match.captured(1);
    return found;
}

// The lines of a shell block, with continued ones joined and comments left out.
QStringList commandsOf(QString block) {
    return findAll(R"(^ *([^#\s].*?)(?: +#.*)?$)", block.replace("\\\n", " "));
}

class Page {
public:
    explicit Page(const QString& path) : m_text(toQString(contentOf(sourceFolder().filePath(path).toStdString()))) {}

    QStringList commandsToRun() const {
        QStringList commands;
        for (const QString& block : shellBlocks())
            if (!block.trimmed().startsWith("# Needs"))
                commands << commandsOf(block);
        return commands;
    }

    // Those in a sentence too.
    QStringList allCommands() const {
        return commandsOf(shellBlocks().join('\n')) + findAll("`(burnish [^`]*)`", prose());
    }

    QStringList relativeLinks() const {
        return findAll(R"(\]\((?!\w+:)([^)\s]+)\))", prose().remove(QRegularExpression("`[^`]*`")));
    }

    // As GitHub makes them from the headings.
    QStringList anchors() const {
        QStringList anchors;
        for (const QString& heading : findAll("^#+ (.*)$", prose()))
            anchors << heading.toLower().remove(QRegularExpression(R"([^\w -])")).replace(' ', '-');
        return anchors;
    }

private:
    QStringList shellBlocks() const { return findAll(R"(^ *```sh\n([\s\S]*?)^ *```)", m_text); }
    QString prose() const { return QString(m_text).remove(QRegularExpression(R"(```[\s\S]*?```)")); }

    QString m_text;
};

void addRowForEachPage() {
    QTest::addColumn<QString>("path");
    for (const QString& path : allPages())
        QTest::newRow(qPrintable(path)) << path;
}

} // namespace

class TestManual : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void linksLeadSomewhere_data();
    void linksLeadSomewhere();
    void indexListsEveryPage();
    void commandsAndOptionsExist_data();
    void commandsAndOptionsExist();
    void tasksRunAsWritten();

private:
    QString helpOf(const QString& command);

    QHash<QString, QString> m_helps;
};

// The program's own, for an empty command.
QString TestManual::helpOf(const QString& command) {
    if (!m_helps.contains(command)) {
        Burnish burnish;
        burnish.run(command + " --help");
        m_helps[command] = burnish.process.readAllStandardOutput();
    }
    return m_helps[command];
}

void TestManual::linksLeadSomewhere_data() {
    addRowForEachPage();
}

void TestManual::linksLeadSomewhere() {
    QFETCH(const QString, path);
    const QFileInfo page(sourceFolder(), path);
    QStringList broken;
    for (const QString& link : Page(path).relativeLinks()) {
        const QString file = link.section('#', 0, 0);
        const QString anchor = link.section('#', 1);
        const QString target = file.isEmpty() ? page.filePath() : page.dir().filePath(file);
        if (!QFileInfo::exists(target) || (!anchor.isEmpty() && !Page(target).anchors().contains(anchor)))
            broken << link;
    }
    QVERIFY2(broken.isEmpty(), qPrintable(broken.join(", ")));
}

void TestManual::indexListsEveryPage() {
    const QStringList listed = Page("docs/README.md").relativeLinks();
    for (const QString& path : allPages()) {
        const QString name = QFileInfo(path).fileName();
        QVERIFY2(name == "README.md" || listed.contains(name), qPrintable(path));
    }
}

void TestManual::commandsAndOptionsExist_data() {
    addRowForEachPage();
}

void TestManual::commandsAndOptionsExist() {
    QFETCH(const QString, path);
    const QString option = R"((?<![\w-])(--[a-z][\w-]*))";
    const QString lines = Page(path).allCommands().replaceInStrings("\n", " ").join('\n');
    for (const QString& arguments : findAll("(?:^| |bin/)burnish +([^;&>\n]*)", lines)) {
        const QString command = findAll(R"(^([a-z][a-z-]*)(?: |$))", arguments).value(0);
        QVERIFY2(command.isEmpty() || findAll(R"(^  (\S+) )", helpOf({})).contains(command), qPrintable(arguments));
        for (const QString& name : findAll(option, arguments.section(" | ", 0, 0)))
            QVERIFY2(findAll(option, helpOf(command)).contains(name), qPrintable(name + " in " + arguments));
    }
}

// In one folder, since each page goes on from those before it.
void TestManual::tasksRunAsWritten() {
    qputenv("HF_HUB_OFFLINE", "1");
    Burnish burnish;
    for (const fs::directory_entry& entry : fs::directory_iterator(exampleImages()))
        if (entry.path().extension() == ".png")
            burnish.scratch.copy(entry.path(), "photos" / entry.path().filename());

    for (const QString name : {"first-fine-tune", "your-images", "checkpoints", "files", "troubleshooting"}) {
        const QStringList commands = Page("docs/" + name + ".md").commandsToRun();
        QVERIFY2(!commands.isEmpty(), qPrintable(name + " has no commands"));
        for (const QString& command : commands) {
            const QString place = QString("%1: %2\n").arg(name, command);
            QVERIFY2(command.startsWith("burnish "), qPrintable(place));
            // A shell reads the quotes, as it does for the reader.
            burnish.process.start("sh", {"-c", "exec \"$0\" " + command.section(' ', 1), toQString(programPath())});
            const int exitCode = burnish.finish();
            QVERIFY2(exitCode == 0, qPrintable(place + burnish.messages));
        }
    }
}

REGISTER_SUITE(TestManual)
#include "test_manual.moc"
