#include "data/caption_journal.h"
#include "hub/chat_client.h"
#include "support/datasets.h"
#include "support/local_chat.h"
#include "support/program.h"

#include <csignal>

using namespace burnish;
using namespace burnish::testing;

class TestCaptionCommand : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void writesOnlyWhatIsMissing();
    void overwritesWhenAskedAndUndoesToTheByte();
    void goesOnWhereItStopped_data();
    void goesOnWhereItStopped();
    void survivesATornJournal();
    void keepsTheTrigger_data();
    void keepsTheTrigger();
    void takesNoUsualTagForATrigger();
    void instructionSuitsTheRecipe();
    void passesOverEditsAndArchives();
    void offersAnotherModelIfTheCheckFails();
    void sendsTheImageAndKeepsTheKey();
    void copesWithAServersFailures_data();
    void copesWithAServersFailures();
    void refusesABadServer();
};

namespace {

// With its own folder for the journal, and a.png, b.png and c.png in `photos`.
struct Captioning : Burnish {
    explicit Captioning(const Files& more = {}) {
        for (const auto& [name, bytes] : Files{{"a.png", png(1)}, {"b.png", png(2)}, {"c.png", png(3)}})
            scratch.write("photos/" + name, bytes);
        for (const auto& [name, bytes] : more)
            scratch.write("photos/" + name, bytes);
        setVariable("XDG_DATA_HOME", toQString(scratch / "data"));
    }

    void setVariable(const QString& name, const QString& value) {
        QProcessEnvironment environment = process.processEnvironment();
        environment.insert(name, value);
        process.setProcessEnvironment(environment);
    }

    int ask(const LocalChat& chat, const QString& more = {}) {
        return run("caption photos --server " + chat.url() + " " + more);
    }
    std::string outline() const { return outlineOf(scanDataset({{scratch / "photos"}})); }
};

} // namespace

void TestCaptionCommand::writesOnlyWhatIsMissing() {
    Captioning burnish({{"a.txt", "mine"}, {"b.txt", " \n"}, {"broken.png", "no image"}});
    const QString command =
        "caption photos --trigger zxy --max-tokens 9 --model " + toQString(captionerGolden("smol-vlm"));
    QVERIFY2(burnish.run(command) == 0, qPrintable(burnish.messages));
    VERIFY_CONTAINS(burnish.messages, "broken.png");
    VERIFY_CONTAINS(burnish.messages, "Wrote 2 captions. 1 existing caption is kept.");
    VERIFY_CONTAINS(QString(burnish.process.readAllStandardOutput()), "c.png: zxy");
    QCOMPARE(contentOf(burnish.scratch / "photos/a.txt"), "mine");
    QVERIFY(contentOf(burnish.scratch / "photos/b.txt").starts_with("zxy"));
    QCOMPARE(burnish.run("caption photos --model org/absent"), 0); // With nothing to do, no model is fetched.
}

void TestCaptionCommand::overwritesWhenAskedAndUndoesToTheByte() {
    Captioning burnish(
        {{"a.txt", std::string("\xFF\xFEo\0l\0d\0", 8)}, {"metadata.csv", "file_name,text\nb.png,listed"}});
    const auto before = snapshotOf(burnish.scratch / "photos");
    const LocalChat chat;
    QCOMPARE(burnish.ask(chat), 0);
    QCOMPARE(burnish.outline(), "a.png=old; b.png=listed; c.png=Thing 0.");
    QCOMPARE(burnish.ask(chat, "--overwrite"), 0);
    QCOMPARE(burnish.outline(), "a.png=Thing 1.; b.png=Thing 2.; c.png=Thing 3.");
    QCOMPARE(burnish.ask(chat, "--overwrite"), 0); // A job that has finished is not resumed.
    QCOMPARE(burnish.outline(), "a.png=Thing 4.; b.png=Thing 5.; c.png=Thing 6.");
    for (int job = 0; job < 3; ++job)
        QCOMPARE(burnish.run("caption photos --undo"), 0);
    QVERIFY(snapshotOf(burnish.scratch / "photos") == before);
    QCOMPARE(burnish.run("caption photos --undo"), 2);

    QCOMPARE(burnish.ask(chat, "--overwrite"), 0);
    burnish.scratch.write("photos/c.txt", "corrected");
    QCOMPARE(burnish.run("caption photos --undo"), 0);
    QCOMPARE(burnish.outline(), "a.png=old; b.png=listed; c.png=corrected");

    QCOMPARE(burnish.run("caption photos/b.png --overwrite --server " + chat.url()), 0);
    burnish.scratch.write("photos/b.txt", "corrected");
    QCOMPARE(burnish.run("caption photos --undo"), 0); // With nothing left to put back, the job is forgotten.
    QCOMPARE(burnish.run("caption photos --undo"), 2);
}

void TestCaptionCommand::goesOnWhereItStopped_data() {
    QTest::addColumn<int>("signal");
    QTest::addColumn<int>("exitCode");
    QTest::newRow("Ctrl-C") << SIGINT << 130;
    QTest::newRow("killed") << SIGKILL << -1;
}

void TestCaptionCommand::goesOnWhereItStopped() {
    QFETCH(const int, signal);
    Captioning burnish({{"a.txt", "one"}, {"b.txt", "two"}});
    const auto before = snapshotOf(burnish.scratch / "photos");
    const LocalChat chat([](int post) { return post == 1 ? LocalChat::stalls() : LocalChat::numbered(post); });
    burnish.start("caption photos --overwrite --server " + chat.url());
    QTRY_COMPARE_WITH_TIMEOUT(chat.posts().size(), 2, patience);
    ::kill(static_cast<pid_t>(burnish.process.processId()), signal);
    QTEST(burnish.finish(), "exitCode");
    QCOMPARE(burnish.outline(), "a.png=Thing 0.; b.png=two; c.png=");

    QCOMPARE(burnish.ask(chat, "--overwrite"), 0);
    QCOMPARE(burnish.outline(), "a.png=Thing 0.; b.png=Thing 2.; c.png=Thing 3.");
    QCOMPARE(burnish.run("caption photos --undo"), 0);
    QVERIFY(snapshotOf(burnish.scratch / "photos") == before);
}

void TestCaptionCommand::survivesATornJournal() {
    const Scratch scratch;
    const auto open = [&](const char* settings) { return JobJournal(scratch / "journal", "photos", settings); };
    JobJournal first = open("same");
    first.write({scratch / "a.txt", "", "one"});
    const fs::path entry = first.write({scratch / "b.txt", "", "two"}).entry;
    fs::resize_file(entry, fs::file_size(entry) - 3);
    QCOMPARE(open("other").earlier().edits.size(), 0);
    open("same").write({scratch / "c.txt", "", "three"});
    const CaptionRewrite whole = readJournal(scratch / "journal").at(0);
    QCOMPARE(concat(whole.edits.size(), " ", whole.edits.at(0).after, " ", whole.edits.at(1).after), "2 one three");

    scratch.write("blocked", "");
    JobJournal unwritable(scratch / "blocked", "photos", "same");
    QVERIFY_THROWS_EXCEPTION(Error, unwritable.write({scratch / "a.txt", "one", "lost"}));
    QCOMPARE(contentOf(scratch / "a.txt"), "one\n");
}

void TestCaptionCommand::keepsTheTrigger_data() {
    QTest::addColumn<QString>("folder");
    QTest::addColumn<QString>("caption");
    QTest::addColumn<QString>("options");
    QTest::newRow("given") << "set" << "" << "--trigger \"sks dog\"";
    QTest::newRow("kohya's folder") << "img/10_sks dog" << "" << "";
    QTest::newRow("in the old captions") << "set" << "sks dog, outdoors" << "--overwrite";
}

void TestCaptionCommand::keepsTheTrigger() {
    QFETCH(const QString, folder);
    QFETCH(const QString, caption);
    QFETCH(const QString, options);
    Captioning burnish;
    const fs::path images = burnish.scratch.copy(burnish.scratch / "photos", folder.toStdString());
    for (const char* name : {"a.txt", "b.txt"})
        writeDurably(images / name, caption.toStdString());
    const LocalChat chat([](int post) { return LocalChat::says(post == 0 ? "A pug sits." : "Here sks dog sits."); });
    QCOMPARE(burnish.run(QString("caption %1 --server %2 %3").arg(folder.left(3), chat.url(), options)), 0);
    VERIFY_CONTAINS(chat.instruction(0), "Its main subject is called sks dog.");
    QCOMPARE(contentOf(images / "a.txt") + contentOf(images / "c.txt"), "sks dog, A pug sits.\nHere sks dog sits.\n");
    fs::remove(images / "c.txt");
    QCOMPARE(burnish.run(QString("caption %1 --server %2 %3").arg(folder.left(3), chat.url(), options)), 0);
    VERIFY_CONTAINS(chat.instruction(3), "Its main subject is called sks dog.");
}

void TestCaptionCommand::takesNoUsualTagForATrigger() {
    Captioning burnish({{"a.txt", "1girl, hat"}, {"b.txt", "1girl, boots"}});
    QCOMPARE(burnish.ask(LocalChat()), 0);
    QCOMPARE(contentOf(burnish.scratch / "photos/c.txt"), "Thing 0.\n");
}

void TestCaptionCommand::instructionSuitsTheRecipe() {
    Captioning burnish;
    const LocalChat chat;
    burnish.scratch.write("sd.yaml", "model: stabilityai/stable-diffusion-xl-base-1.0\ngoal: style\ndata: [{path: "
                                     "photos, leave_out: [b.png, c.png]}]");
    burnish.scratch.write("z.yaml", concat("model: ", tinyModel("tiny-z-image"),
                                           "\ndata: [{path: photos, trigger: zxy, leave_out: [c.png]}]"));
    for (const char* arguments :
         {"sd.yaml", "z.yaml", "photos --trigger zxy --max-tokens 7 --prompt \"Is [trigger] in?\""})
        QVERIFY2(burnish.run(QString("caption %1 --server %2").arg(arguments, chat.url())) == 0,
                 qPrintable(burnish.messages));
    QCOMPARE(chat.posts().size(), 3);
    VERIFY_CONTAINS(chat.instruction(0), "45 words");
    VERIFY_CONTAINS(chat.instruction(0), "Do not mention the style");
    VERIFY_CONTAINS(chat.instruction(1), "100 words. Its main subject is called zxy.");
    QCOMPARE(chat.instruction(2), "Is zxy in?");
    QCOMPARE(concat(chat.body(0)["max_tokens"].dump(), " ", chat.body(2)["max_tokens"].dump()), "70 7");
}

void TestCaptionCommand::passesOverEditsAndArchives() {
    Captioning burnish;
    writeArchive(burnish.scratch / "photos.zip", {{"a.png", png()}});
    QCOMPARE(burnish.run("caption photos.zip"), 2);
    VERIFY_CONTAINS(burnish.messages, "Unpack the archive");
    burnish.scratch.copy(burnish.scratch / "photos", "before");
    burnish.scratch.write("edit.yaml", "data: [{path: photos, references: before}]");
    QCOMPARE(burnish.run("caption edit.yaml --length long"), 2);
    VERIFY_CONTAINS(burnish.messages, "Write the instruction for 3 edits yourself");
}

void TestCaptionCommand::offersAnotherModelIfTheCheckFails() {
    Captioning burnish;
    for (const char* name : {"qwen3-vl", "tagger"}) {
        QCOMPARE(burnish.run("caption photos --model " + toQString(captionerGolden(name))), 1);
        VERIFY_CONTAINS(burnish.messages, "failed its check");
        VERIFY_CONTAINS(burnish.messages, "such as HuggingFaceTB/SmolVLM");
    }
    QCOMPARE(burnish.outline(), "a.png=; b.png=; c.png=");
    QCOMPARE(burnish.run("caption photos --skip-check --model " + toQString(captionerGolden("tagger"))), 0);
    VERIFY_CONTAINS(burnish.outline(), "tag number");
}

void TestCaptionCommand::sendsTheImageAndKeepsTheKey() {
    Captioning burnish({{"a.png", encodePng(blotches({2048, 512}, 1), {{"Location", "home"}})}});
    burnish.setVariable(chatKeyVariable, "sk-secret");
    const LocalChat chat([](int post) {
        return post == 0 ? LocalChat::numbered(0)
                         : ServerReply{401, {}, R"({"error": {"message": "sk-secret is spent"}})"};
    });
    QCOMPARE(burnish.run("caption photos --server " + chat.url().chopped(3)), 2);
    VERIFY_CONTAINS(burnish.messages, "answered 401 ([key] is spent)");
    QVERIFY(!burnish.messages.contains("leave this machine"));
    QCOMPARE(chat.posts().at(0).header("authorization"), "Bearer sk-secret");
    QCOMPARE(chat.body(0)["model"].get<std::string>(), "only");
    for (const auto& [path, content] : snapshotOf(burnish.scratch.path()))
        QVERIFY2(content.find("sk-secret") == std::string::npos, path.c_str());

    const std::string url = chat.body(0)["messages"][0]["content"][0]["image_url"]["url"];
    const QByteArray bytes = QByteArray::fromBase64(QByteArray::fromStdString(split(url, ',').at(1)));
    const ImageFile sent = readImage(burnish.scratch.write("sent.png", bytes.toStdString()));
    QVERIFY(sent.size == Size(1024, 256) && sent.text.empty());

    QCOMPARE(remoteHostOf("https://api.example.com/v1").value_or(""), "api.example.com");
    QCOMPARE(remoteHostOf("http://127.0.0.1.example.com").value_or(""), "127.0.0.1.example.com");
    QVERIFY(!remoteHostOf("http://localhost:11434") && !remoteHostOf("http://[::1]:8080/v1"));
}

void TestCaptionCommand::copesWithAServersFailures_data() {
    QTest::addColumn<QString>("script"); // A letter for each reply, after which all are sound.
    QTest::addColumn<int>("exitCode");
    QTest::addColumn<QString>("captions");
    QTest::addColumn<QString>("message");
    QTest::newRow("busy, then free") << "BB5" << 0 << "345" << "Wrote 3 captions.";
    QTest::newRow("busy for good") << ".BBBBBBB" << 1 << "0--" << "too many requests";
    QTest::newRow("empty once") << "E" << 0 << "123" << "Wrote 3 captions.";
    QTest::newRow("empty twice") << "EN" << 1 << "-23" << "a.png got no caption. The model's reply was empty";
    QTest::newRow("thinks first") << "T" << 0 << "123" << "Wrote 3 captions.";
    QTest::newRow("refused") << ".4" << 1 << "0-2" << "answered 400 (too large)";
    QTest::newRow("cut") << "C" << 0 << "123" << "Wrote 3 captions.";
    QTest::newRow("slow twice") << "SS" << 1 << "-23" << "nothing came for 1 second";
    QTest::newRow("down") << "555555555555" << 1 << "---" << "Start again to go on from here.";
    QTest::newRow("a web page") << "H" << 2 << "---" << "did not answer with a chat completion";
    QTest::newRow("redirect") << "R" << 2 << "---" << "answered 307";
}

void TestCaptionCommand::copesWithAServersFailures() {
    QFETCH(const QString, script);
    QFETCH(const QString, message);
    const std::map<QChar, ServerReply> failures{{'B', {429, {{"Retry-After", "0"}}}},
                                                {'5', {503, {{"Retry-After", "0"}}}},
                                                {'4', {400, {}, R"({"error": "too large"})"}},
                                                {'T', LocalChat::says("<think>Hm", "length")},
                                                {'E', LocalChat::says(" ")},
                                                {'N', {.body = R"({"choices": [{"message": {"content": null}}]})"}},
                                                {'C', {.body = LocalChat::numbered(9).body, .bytesSent = 9}},
                                                {'S', LocalChat::stalls()},
                                                {'H', {.body = "<html>"}},
                                                {'R', {307, {{"Location", "/v1/chat/completions"}}}}};
    const LocalChat chat([&](int post) {
        return post < script.size() && script[post] != '.' ? failures.at(script[post]) : LocalChat::numbered(post);
    });
    Captioning burnish;
    QTEST(burnish.ask(chat, script.contains('S') ? "--timeout 1" : ""), "exitCode");
    VERIFY_CONTAINS(burnish.messages, message);
    QString captions;
    for (const char* name : {"photos/a.txt", "photos/b.txt", "photos/c.txt"})
        captions += isFile(burnish.scratch / name) ? contentOf(burnish.scratch / name).at(6) : '-';
    QTEST(captions, "captions");
}

void TestCaptionCommand::refusesABadServer() {
    Captioning burnish;
    const LocalChat several(LocalChat::numbered, R"([{"id": "llava"}, {"id": "qwen"}])");
    QCOMPARE(burnish.ask(several), 2);
    VERIFY_CONTAINS(burnish.messages, "several models, such as llava, qwen.");
    QCOMPARE(burnish.run("caption photos --server " + several.url().replace("//", "//me:secret@")), 2);
    QVERIFY(!burnish.messages.contains("secret"));
    const QString closed = LocalChat().url();
    QCOMPARE(burnish.run("caption photos --server " + closed), 1);
    VERIFY_CONTAINS(burnish.messages, "Start the server");
    for (int seed = 4; seed < 12; ++seed)
        burnish.scratch.write(concat("photos/", seed, ".png"), png(seed));
    const LocalChat textOnly([](int) { return ServerReply{400}; });
    QCOMPARE(burnish.ask(textOnly), 1);
    QCOMPARE(textOnly.posts().size(), 8);
    QCOMPARE(burnish.ask(several, "--model qwen"), 0);
    QCOMPARE(several.body(0)["model"].get<std::string>(), "qwen");
}

REGISTER_SUITE(TestCaptionCommand)
#include "test_caption_command.moc"
