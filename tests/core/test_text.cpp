#include "core/text_file.h"
#include "support/support.h"

using namespace burnish;
using namespace burnish::testing;

class TestText : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void decodesAsPeopleSave_data();
    void decodesAsPeopleSave();
    void guessesNoEncoding();
    void formatsForPeople();
};

void TestText::decodesAsPeopleSave_data() {
    QTest::addColumn<QByteArray>("bytes");
    QTest::newRow("UTF-8") << QByteArray::fromHex("61 c3a9 e282ac 0a 62");
    QTest::newRow("UTF-8 with a mark, CRLF") << QByteArray::fromHex("efbbbf 61 c3a9 e282ac 0d0a 62");
    QTest::newRow("UTF-8, CR") << QByteArray::fromHex("61 c3a9 e282ac 0d 62");
    QTest::newRow("UTF-16LE") << QByteArray::fromHex("fffe 6100 e900 ac20 0a00 6200");
    QTest::newRow("UTF-16BE") << QByteArray::fromHex("feff 0061 00e9 20ac 000a 0062");
}

void TestText::decodesAsPeopleSave() {
    QFETCH(const QByteArray, bytes);
    QCOMPARE(decodeText(bytes.toStdString(), "a.txt"), "aé€\nb");
}

void TestText::guessesNoEncoding() {
    // Windows-1252, -1250 and -1254, Shift JIS, UTF-16 with no mark and cut short, UTF-32, and a NUL.
    for (const char* hex : {"636166e9", "bff3b377", "6b6564 69 fe", "8f97", "6100 6200", "fffe 6100 62",
                            "fffe0000 61000000", "61 00 62"}) {
        const std::string errorText = errorOf([&] { decodeText(QByteArray::fromHex(hex).toStdString(), "a.txt"); });
        VERIFY_CONTAINS(errorText, "a.txt is not");
        VERIFY_CONTAINS(errorText, "as UTF-8");
    }
}

void TestText::formatsForPeople() {
    QCOMPARE(counted(1, "step"), "1 step");
    QCOMPARE(counted(859'520'964, "value"), "859,520,964 values");
    QCOMPARE(formatBytes(1536), "1.5 KiB");
    QCOMPARE(formatBytes(1024UL * 1024), "1 MiB");
    QCOMPARE(formatDuration(59.7), "1 min 0 s");
    QCOMPARE(formatDuration(7500), "2 h 5 min");
}

REGISTER_SUITE(TestText)
#include "test_text.moc"
