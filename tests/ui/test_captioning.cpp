#include "support/datasets.h"
#include "support/local_chat.h"
#include "support/local_hub.h"
#include "support/studio.h"
#include "ui/data/bulk_edit.h"
#include "ui/theme.h"

using namespace burnish;
using namespace burnish::testing;

class TestCaptioning : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void initTestCase() { applyTheme(); }
    void goesFromUncaptionedPhotosToARun();
    void showsCaptionsAsTheyComeAndUndoesTheWholeJob();
    void resumesOnlyForTheSameImages();
    void keepsAStepThatCouldNotBeUndone();
    void keepsCorrections();
    void goesOnAfterARestart();
    void triesAnEditedInstructionOnOneImage();
    void offersAnotherModelIfTheCheckFails();
    void editsOneByOne();
    void completesTags();
    void editsTheSelectionAfterAPreview();
    void bulkEdits_data();
    void bulkEdits();

private:
    LocalHub m_hub;
};

namespace {

// With a.png, b.png and c.png dropped on it.
class CaptionStudio : public Studio {
public:
    explicit CaptionStudio(const Files& captions = {}) {
        writeFiles(photos, {{"a.png", png(1, {96, 64})}, {"b.png", png(2, {64, 96})}, {"c.png", png(3, {64, 64})}});
        drop(writeFiles(photos, captions));
    }

    CaptionStudio(const Scratch& files, const char* dataset) : Studio({}, files / "home") { drop(files / dataset); }

    std::string captions() {
        std::vector<std::string> texts;
        for (const DatasetImage& image : workspace().setup.data().images())
            texts.push_back(image.text);
        return join(texts, "|");
    }

    bool chooseModel(const QString& start) {
        const auto index = [&] { return shown<QComboBox>("captionModel")->findText(start, Qt::MatchStartsWith); };
        if (!press("writeCaptions") || !QTest::qWaitFor([&] { return index() >= 0; }, patience))
            return false;
        shown<QComboBox>("captionModel")->setCurrentIndex(index());
        return true;
    }

    bool chooseServer(const QString& url) { return chooseModel("An OpenAI") && type("serverAddress", url); }

    bool awaitText(const char* name, const QString& part) {
        return QTest::qWaitFor([&] { return text(name).contains(part); }, patience);
    }

    void select(int row, Qt::KeyboardModifiers modifiers = {}) {
        auto& grid = find<TileView>("images");
        QTest::mouseClick(grid.viewport(), Qt::LeftButton, modifiers,
                          grid.visualRect(grid.model()->index(row, 0)).center());
    }

    Scratch photos;
};

} // namespace

void TestCaptioning::goesFromUncaptionedPhotosToARun() {
    CaptionStudio studio;
    m_hub.publish(smolVlmId, filesIn(captionerGolden("smol-vlm")));
    QVERIFY(studio.press("writeCaptions") &&
            studio.awaitText("captionModelNote", "iB from Hugging Face. Licence: Apache 2.0."));
    QCOMPARE(studio.shown<QPushButton>("write")->text(), "Download and write 3 captions");
    QVERIFY(studio.type("captionTrigger", "zxy dog") && studio.press("write"));
    QVERIFY(studio.shown<QPushButton>("start") == nullptr);
    QVERIFY(studio.awaitText("captionStatus", "Wrote 3 captions.") &&
            studio.awaitText("dataSummary", "3 images, all with captions"));
    QCOMPARE(studio.workspace().setup.choices().recipe().data.at(0).trigger, "zxy dog");

    QVERIFY(studio.press("reviewCaptions") && studio.type("largeCaption", "zxy dog, corrected\n"));
    studio.find<QSpinBox>("steps").setValue(1);
    QVERIFY(studio.press("start") && studio.awaitStatus("Finished"));
    const Dataset trained = studio.onlyRun().readData();
    QCOMPARE(trained.images.at(0).caption(), "zxy dog, corrected");
    QCOMPARE(trained.images.at(2).caption() + "\n", contentOf(studio.photos / "c.txt"));
    QVERIFY(trained.images.at(2).caption().size() > 20);
}

void TestCaptioning::showsCaptionsAsTheyComeAndUndoesTheWholeJob() {
    CaptionStudio studio({{"a.txt", "one"}, {"b.txt", "two"}});
    const auto before = snapshotOf(studio.photos.path());
    const LocalChat chat([](int post) { return post == 1 ? LocalChat::stalls() : LocalChat::numbered(post); });
    QVERIFY(studio.chooseServer(chat.url()) && studio.type("serverKey", "sk-secret"));
    QCOMPARE(studio.shown<QPushButton>("write")->text(), "Write 1 caption");
    studio.shown<QCheckBox>("overwrite")->setChecked(true);
    QVERIFY(studio.press("write"));
    QTRY_COMPARE_WITH_TIMEOUT(studio.captions(), "Thing 0.|two|", patience);
    QVERIFY(studio.awaitText("captionStatus", "2 of 3") && studio.shown<QPushButton>("undo") == nullptr);
    QVERIFY(studio.press("cancelCaptions") && studio.awaitText("captionStatus", "Stopped. Wrote 1 caption."));

    QVERIFY(studio.press("captionAgain") && studio.press("write") &&
            studio.awaitText("captionStatus", "Wrote 2 captions."));
    QCOMPARE(studio.captions(), "Thing 0.|Thing 2.|Thing 3.");
    QCOMPARE(chat.posts().back().header("authorization"), "Bearer sk-secret");
    QCOMPARE(studio.shown<QPushButton>("undo")->text(), "Undo writing 3 captions");
    QVERIFY(studio.press("undo") && studio.awaitReady());
    QVERIFY(snapshotOf(studio.photos.path()) == before);
    QVERIFY(studio.press("redo") && studio.awaitReady());
    QCOMPARE(contentOf(studio.photos / "b.txt"), "Thing 2.\n");
    for (const auto& [path, content] : snapshotOf(studio.scratch.path()))
        QVERIFY2(content.find("sk-secret") == std::string::npos, path.c_str());
}

void TestCaptioning::resumesOnlyForTheSameImages() {
    CaptionStudio studio({{"a.txt", "one"}, {"b.txt", "two"}, {"c.txt", "three"}});
    const LocalChat chat([](int post) { return post == 1 ? LocalChat::stalls() : LocalChat::numbered(post); });
    QVERIFY(studio.awaitReady());
    studio.select(0);
    studio.select(1, Qt::ControlModifier);
    QVERIFY(studio.chooseServer(chat.url()) && studio.type("serverKey", "sk-secret"));
    studio.shown<QCheckBox>("overwrite")->setChecked(true);
    QVERIFY(studio.press("write") && studio.awaitText("captionStatus", "2 of 2") && studio.press("cancelCaptions"));
    studio.select(2);

    QVERIFY(studio.chooseModel("An OpenAI") && !studio.shown<QCheckBox>("overwrite")->isChecked());
    QVERIFY(studio.type("serverAddress", "http://localhost:1/v1"));
    QCOMPARE(studio.shown<QLineEdit>("serverKey")->text(), "");
    QVERIFY(studio.press("cancel") && studio.press("captionAgain") && studio.press("write"));
    QVERIFY(studio.awaitText("captionStatus", "Wrote 1 caption. This job had written 1 before"));
    QCOMPARE(studio.captions(), "Thing 2.|Thing 0.|three");
}

void TestCaptioning::keepsAStepThatCouldNotBeUndone() {
    CaptionStudio studio({{"a.txt", "one"}, {"b.txt", "two"}, {"c.txt", "three"}});
    const auto before = snapshotOf(studio.photos.path());
    const LocalChat chat;
    QVERIFY(studio.chooseServer(chat.url()));
    studio.shown<QCheckBox>("overwrite")->setChecked(true);
    QVERIFY(studio.press("write") && studio.awaitText("captionStatus", "Wrote 3 captions."));
    studio.photos.write("b.txt", std::string(2 * maxCaptionBytes, 'x')); // Too large to be read.
    QVERIFY(studio.press("undo") && studio.awaitText("problem", "b.txt"));
    QCOMPARE(studio.captions(), "Thing 0.|Thing 1.|Thing 2.");
    QCOMPARE(readJournal(studio.workspace().setup.editor().journal()).size(), 1);
    studio.photos.write("b.txt", "Thing 1.\n");
    QVERIFY(studio.press("undo") && studio.awaitReady());
    QVERIFY(snapshotOf(studio.photos.path()) == before);
}

void TestCaptioning::keepsCorrections() {
    CaptionStudio studio;
    std::atomic<bool> isHeld = true;
    const LocalChat chat([&](int post) {
        for (const QDeadlineTimer deadline(patience); post == 1 && isHeld && !deadline.hasExpired();)
            QThread::msleep(10);
        return LocalChat::numbered(post);
    });
    QVERIFY(studio.chooseServer(chat.url()) && studio.press("write"));
    QTRY_COMPARE_WITH_TIMEOUT(studio.captions(), "Thing 0.||", patience);
    studio.workspace().setup.editor().setCaptions({{0, "corrected"}, {2, "typed first"}});
    QTRY_VERIFY_WITH_TIMEOUT(!studio.workspace().setup.editor().isSaving(), patience);
    isHeld = false;
    QVERIFY(studio.awaitText("captionStatus", "Wrote 2 captions. A model") && studio.awaitReady());
    QVERIFY(studio.press("undoCaptions") && studio.awaitReady());
    QCOMPARE(outlineOf(scanDataset({{studio.photos.path()}})), "a.png=corrected; b.png=; c.png=typed first");
    QCOMPARE(studio.captions(), "corrected||typed first");
}

void TestCaptioning::goesOnAfterARestart() {
    const Scratch scratch;
    writeFiles(scratch, {{"photos/a.png", png(1)}, {"photos/b.png", png(2)}, {"photos/a.txt", "old"}});
    const LocalChat chat([](int post) { return post == 1 ? LocalChat::stalls() : LocalChat::numbered(post); });
    {
        CaptionStudio studio(scratch, "photos");
        QVERIFY(studio.chooseServer(chat.url()) && studio.type("instruction", "Be brief."));
        studio.shown<QComboBox>("captionLength")->setCurrentIndex(0);
        studio.shown<QCheckBox>("overwrite")->setChecked(true);
        QVERIFY(studio.press("write") && studio.awaitText("captionStatus", "2 of 2"));
    }
    Studio studio({}, scratch / "home");
    QVERIFY(studio.awaitReady() && studio.press("writeCaptions"));
    QCOMPARE(studio.shown<QPlainTextEdit>("instruction")->toPlainText(), "Be brief.");
    studio.shown<QCheckBox>("overwrite")->setChecked(true);
    QTRY_COMPARE_WITH_TIMEOUT(studio.find<QPushButton>("write").text(), "Write the remaining 1 caption", patience);
    QVERIFY(studio.press("write"));
    QTRY_COMPARE_WITH_TIMEOUT(outlineOf(scanDataset({{scratch / "photos"}})), "a.png=Thing 0.; b.png=Thing 2.",
                              patience);
}

void TestCaptioning::triesAnEditedInstructionOnOneImage() {
    CaptionStudio studio;
    const LocalChat chat([](int post) { return post == 2 ? ServerReply{400} : LocalChat::numbered(post); });
    QVERIFY(studio.chooseServer("https://api.example.com/v1")); // Nothing is sent until a button is pressed.
    QCOMPARE(studio.text("captionModelNote"), "Your images will leave this machine, for api.example.com.");
    QCOMPARE(studio.shown<QPushButton>("write")->text(), "Send the images and write 3 captions");
    studio.shown<QComboBox>("captionGoal")->setCurrentIndex(1);
    VERIFY_CONTAINS(studio.shown<QPlainTextEdit>("instruction")->toPlainText(), "Do not mention the style");
    QVERIFY(studio.type("serverAddress", chat.url()) && studio.type("instruction", "Be brief.") &&
            studio.press("tryCaption"));
    QTRY_COMPARE_WITH_TIMEOUT(studio.shown<QPlainTextEdit>("trialCaption")->toPlainText(), "Thing 0.", patience);
    QCOMPARE(entriesOf(studio.photos.path()).size(), 3);

    QVERIFY(studio.press("write") && studio.awaitText("captionStatus", "Wrote 2 captions. 1 image got none."));
    QCOMPARE(chat.instruction(0) + chat.instruction(3), "Be brief.Be brief.");
    QVERIFY(studio.press("captionFailures"));
    VERIFY_CONTAINS(studio.shown<QPlainTextEdit>("reasons")->toPlainText(), "b.png got no caption.");
}

void TestCaptioning::offersAnotherModelIfTheCheckFails() {
    CaptionStudio studio;
    QVERIFY(studio.chooseModel("From a folder") &&
            studio.type("captionModelPath", toQString(captionerGolden("qwen3-vl"))));
    QVERIFY(studio.press("write") && studio.awaitText("captionStatus", "failed its check"));
    QCOMPARE(studio.captions(), "||");
    QVERIFY(studio.press("captionAgain") && studio.awaitText("captionModelNote", "Licence"));
    VERIFY_CONTAINS(studio.shown<QComboBox>("captionModel")->currentText(), "SmolVLM 500M");
}

void TestCaptioning::editsOneByOne() {
    CaptionStudio studio({{"a.txt", "one"}, {"b.txt", "two"}});
    QVERIFY(studio.awaitReady() && studio.press("editEach") && studio.type("largeCaption", "first\n"));
    auto& field = studio.find<QPlainTextEdit>("largeCaption");
    QCOMPARE(field.toPlainText(), "two");
    QTest::keyClicks(&field, " dropped");
    VERIFY_CONTAINS(studio.text("captionState"), "Unsaved");
    QTest::keyClick(&field, Qt::Key_Escape);
    QTest::keyClicks(&field, " kept");
    studio.workspace().setup.data().reload();
    QVERIFY(studio.awaitReady());
    QTest::keyClick(&field, Qt::Key_PageUp);
    QCOMPARE(field.toPlainText(), "first");
    QVERIFY(studio.awaitReady());
    QTest::keyClick(&field, Qt::Key_Return, Qt::ControlModifier);
    QVERIFY(!studio.workspace().controller.isTraining());
    QVERIFY(studio.press("nextImage") && studio.type("largeCaption", "last\n") && studio.awaitReady());
    QCOMPARE(studio.shown<TileView>("images")->currentIndex().row(), 2);
    QCOMPARE(outlineOf(scanDataset({{studio.photos.path()}})), "a.png=first; b.png=two kept; c.png=last");
    QVERIFY(studio.press("undo") && studio.press("undo") && studio.awaitReady());
    QCOMPARE(studio.captions(), "first|two|");
}

void TestCaptioning::completesTags() {
    CaptionStudio studio({{"a.txt", "cat ears, cat tail"}, {"b.txt", "cat tail"}});
    QVERIFY(studio.awaitReady());
    studio.select(2);
    QVERIFY(studio.press("editCaption"));
    auto& field = studio.find<QPlainTextEdit>("largeCaption");
    const auto typeUntilOffered = [&](const QString& text) {
        return QTest::qWaitFor(
            [&] { return studio.type("largeCaption", text) && QApplication::activePopupWidget() != nullptr; },
            patience);
    };
    const auto pressKeys = [](std::initializer_list<Qt::Key> keys) {
        for (const Qt::Key key : keys)
            QTest::keyClick(QApplication::activePopupWidget(), key);
    };
    QVERIFY(typeUntilOffered("solo, Ca"));
    pressKeys({Qt::Key_Tab});
    QCOMPARE(field.toPlainText(), "solo, cat tail");
    QVERIFY(typeUntilOffered("ca"));
    pressKeys({Qt::Key_Down, Qt::Key_Down, Qt::Key_Return});
    QCOMPARE(field.toPlainText(), "cat ears");
    QVERIFY(typeUntilOffered("cat"));
    pressKeys({Qt::Key_Return});
    QCOMPARE(studio.captions(), "cat ears, cat tail|cat tail|cat");
}

void TestCaptioning::editsTheSelectionAfterAPreview() {
    CaptionStudio studio({{"a.txt", "red, <i>old</i>"}, {"b.txt", "red"}, {"c.txt", "big, red"}});
    QVERIFY(studio.awaitReady());
    studio.select(0);
    studio.select(2, Qt::ControlModifier);
    QVERIFY(studio.press("editMany"));
    studio.find<QComboBox>("bulkKind").setCurrentText("Rename tag");
    studio.find<QLineEdit>("find").setText("red");
    studio.find<QLineEdit>("replacement").setText("blue");
    QTRY_COMPARE_WITH_TIMEOUT(studio.find<QPlainTextEdit>("bulkPreview").toPlainText().simplified(),
                              "a.png red blue, <i>old</i> c.png big, red blue", patience);
    QCOMPARE(studio.captions(), "red, <i>old</i>|red|big, red");
    QVERIFY(studio.press("applyBulkEdit") && studio.awaitReady());
    QCOMPARE(studio.captions(), "blue, <i>old</i>|red|big, blue");
    studio.find<TileView>("images").setFocus();
    studio.keys("Ctrl+Z");
    QTRY_COMPARE_WITH_TIMEOUT(contentOf(studio.photos / "c.txt"), "big, red", patience);
}

void TestCaptioning::bulkEdits_data() {
    using enum BulkEdit::Kind;
    QTest::addColumn<QString>("found");
    QTest::addColumn<QString>("expected");
    const auto row = [](const char* name, const BulkEdit::Settings& settings, const char* before, const char* after) {
        QTest::newRow(name) << BulkEdit(settings).applyTo(before, true) << after;
    };
    row("add what is missing", {AddTag, "Long_hair, solo"}, "long hair,\nA cat sits.",
        "long hair, solo\nA cat sits, Long_hair, solo");
    row("add to nothing", {AddTag, " solo "}, "", "solo");
    row("remove whole tags", {RemoveTag, "cat, ^_^"}, "cat, cat ears, ^_^, Cat", "cat ears");
    row("remove beside a separator", {RemoveTag, "cat"}, "zxy ||| cat, dog", "zxy ||| dog");
    row("remove from prose", {RemoveTag, "solo"}, "A cat, solo.", "A cat.");
    row("leave the others' spacing", {RemoveTag, "cat"}, "a,b ,  c", "a,b ,  c");
    row("rename", {RenameTag, "a_(b)", "\\1"}, "x,a (b), y", "x,\\1, y");
    row("rename to one that is there", {RenameTag, "kitty", "cat"}, "cat, kitty, y", "cat, y");
    row("rename to nothing yet", {RenameTag, "cat", " "}, "cat", "cat");
    row("prepend", {Prepend, "zxy,"}, "one\ntwo", "zxy, one\nzxy, two");
    row("prepend to nothing", {Prepend, "zxy, "}, "", "zxy");
    row("append words", {Append, "at night"}, "a cat", "a cat at night");
    row("append a tag", {Append, ", night"}, "a cat", "a cat, night");
}

void TestCaptioning::bulkEdits() {
    QFETCH(const QString, found);
    QTEST(found, "expected");
}

REGISTER_SUITE(TestCaptioning)
#include "test_captioning.moc"
