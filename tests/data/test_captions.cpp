#include "data/augmentation.h"
#include "support/datasets.h"

#include <set>

using namespace burnish;
using namespace burnish::testing;

class TestCaptions : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void parsesCaptionFiles_data();
    void parsesCaptionFiles();
    void recipeKeysOverrideTheSyntax();
    void aPlaceholderNeedsATrigger();
    void kohyasConfigSetsTheSyntax();
    void shuffleRespectsKeepSeparators();
    void coversEveryLineAndWildcardOption();
    void findsCaptionsInOtherFolders();
    void readsATableByItsColumns();
    void aLegacyEncodingNeverBecomesACaption();
    void aLegacyNameNeverBecomesACaption();
    void aTableThatCannotBeReadStopsTheRun_data();
    void aTableThatCannotBeReadStopsTheRun();
};

namespace {

std::string captionsFrom(const std::string& text, const DataSource& source = {}) {
    return join(scanFiles({{"a.png", png()}, {"a.txt", text}}, source).images.at(0).captions(), " / ");
}

std::set<std::string> variantsOf(const DatasetImage& image, const CaptionSettings& settings) {
    std::set<std::string> captions;
    for (size_t variant = 0; variant < countCaptions(image, settings); ++variant)
        captions.insert(captionOf(image, settings, variant));
    return captions;
}

} // namespace

void TestCaptions::parsesCaptionFiles_data() {
    for (const char* column : {"text", "captions", "trigger"})
        QTest::addColumn<QString>(column);
    const auto add = [](const char* text, const char* captions, const char* trigger = "") {
        QTest::addRow("%s", qPrintable(QString(text).simplified())) << text << captions << trigger;
    };
    add("a photo of [trigger] on a bench", "a photo of zxy dog on a bench", "zxy dog");
    add("zxy dog, asleep", "zxy dog, asleep", "zxy dog");
    add("Zxy dog sleeps.", "Zxy dog sleeps.", "zxy dog");
    add("in the snow", "zxy dog, in the snow", "zxy dog");
    add("zxy dogma", "zxy dog, zxy dogma", "zxy dog");
    add("1girl, solo", "zxy, 1girl, solo", "zxy, 1girl");

    add("zxy, a {red|crimson} kite, sky", "zxy, a red kite, sky / zxy, a crimson kite, sky");
    add("{a|b} {{c}} {d|e}", "a {c} d / b {c} d / a {c} e / b {c} e");
    add("{{best}}, {sky}", "{{best}}, {sky}");
    add("zxy, kite ||| sky, cloud;;;sun, field ||| best quality", "zxy, kite, sky, cloud, sun, field, best quality");
    add(R"(zxy \(winter coat\), (snow:1.2))", R"(zxy \(winter coat\), (snow:1.2))");

    add("A red kite.\n\nThe light is low.\n\nThere is no text.\n", "A red kite. The light is low. There is no text.");
    add("{\n  \"subject\": \"a kite\",\n  \"light\": \"dusk|dawn\"\n}\n",
        R"({ "subject": "a kite", "light": "dusk|dawn" })");
    add("kite\nsky\nno_humans\noutdoors\n", "kite, sky, no_humans, outdoors");
    add("kite, sky,\ncloud, sun", "kite, sky, cloud, sun");
    add("1girl, solo,\nblue sky,\noutdoors,", "1girl, solo, blue sky, outdoors,");
    add("zxy, kite,\nzxy, toy,", "zxy, kite, / zxy, toy,");
    add("1. A kite.\n2. A field.", "1. A kite. 2. A field.");
    add("{A} and x | y {B}", "{A} and x | y {B}");
    add("A kite flies.\nThe light is low.\nThere is no text.", "A kite flies. The light is low. There is no text.");
    add("A kite flies.\nA toy in the sky.", "A kite flies. / A toy in the sky.");
    add("zxy\n1girl, solo", "zxy, 1girl, solo");
    add("```json\n{\"caption\": \"cat\"}\n```", R"({"caption": "cat"})");
    add("A kite flies over\nthe field.", "A kite flies over the field.");
    add("a kite\na toy\na red kite", "a kite / a toy / a red kite");
    add("A kite flies.\nkite, sky", "A kite flies. / kite, sky");
}

void TestCaptions::parsesCaptionFiles() {
    QFETCH(const QString, text);
    QFETCH(const QString, captions);
    QFETCH(const QString, trigger);
    QCOMPARE(captionsFrom(text.toStdString(), {.trigger = trigger.toStdString()}), captions.toStdString());
}

void TestCaptions::recipeKeysOverrideTheSyntax() {
    QCOMPARE(captionsFrom("a kite\na toy", {.captionLines = CaptionLines::Joined}), "a kite, a toy");
    QCOMPARE(captionsFrom("One.\n\nTwo.", {.captionLines = CaptionLines::Alternatives}), "One. / Two.");
    QCOMPARE(captionsFrom("{a|b} ||| c;;;d", {.wildcards = false, .keepSeparator = "", .secondarySeparator = ""}),
             "{a|b} ||| c;;;d");
    QCOMPARE(outlineOf(scanFiles({{"a.png", png()}, {"meta.json", R"({"a.png": ["kite", "toy", "sky"]})"}})),
             "a.png=kite|toy|sky");
    QCOMPARE(
        outlineOf(scanFiles({{"a.png", png()}, {"meta.json", R"({"a": {"caption": "One.\n\nTwo.", "tags": "x"}})"}})),
        "a.png=One. Two., x");
}

void TestCaptions::aPlaceholderNeedsATrigger() {
    const Files files{{"a.png", png()}, {"a.txt", "a [trigger] dog"}};
    VERIFY_CONTAINS(refusalOf(scanFiles(files)), "a.png holds [trigger], but there is no trigger");
    VERIFY_CONTAINS(refusalOf(scanFiles({{"a.png", png()}, {"a.txt", "[name] dog"}})), "holds [name]");
    QCOMPARE(refusalOf(scanFiles(files, {.trigger = "zxy"})), "");
    QCOMPARE(captionsFrom("[trigger] dog", {.prior = true}), "dog");
}

void TestCaptions::kohyasConfigSetsTheSyntax() {
    const auto captionsWith = [](const char* keys) {
        return outlineOf(scanFiles(
            {{"a.png", png()},
             {"a.txt", "{a|b} ## c\n\nd+e"},
             {"set.toml", concat("[general]\n", keys, "\n[[datasets]]\n[[datasets.subsets]]\nimage_dir = '.'")}},
            {"set.toml"}));
    };
    QCOMPARE(captionsWith("enable_wildcard = true\nkeep_tokens_separator = '##'\nsecondary_separator = '+'"),
             "a.png=a, c|b, c|d, e");
    QCOMPARE(captionsWith("enable_wildcard = false"), "a.png={a|b} ## c, d+e");
}

void TestCaptions::shuffleRespectsKeepSeparators() {
    using Captions = std::set<std::string>;
    QCOMPARE(variantsOf({.text = "a, b ||| c, d;;;e ||| f"}, {.shuffle = true}),
             (Captions{"a, b, c, d, e, f", "a, b, d, e, c, f"}));
    QCOMPARE(variantsOf({.text = "zxy, a, b", .imageSettings = {.syntax = {.trigger = "zxy"}}}, {.shuffle = true}),
             (Captions{"zxy, a, b", "zxy, b, a"}));
}

void TestCaptions::coversEveryLineAndWildcardOption() {
    const DatasetImage image{.text = "{a|b|c} kite\n{d|e} toy"};
    int toys = 0;
    for (int64_t step = 0; step < 4000; ++step)
        toys += captionOf(image, {}, chooseVariant(image, {}, {1, step, 0}).caption).ends_with("toy") ? 1 : 0;
    QCOMPARE_LT(std::abs(toys - 2000), 120);
    QCOMPARE(variantsOf(image, {}).size(), 5);

    std::vector<std::string> wildcards; // 3 to the power of 50 combinations.
    wildcards.reserve(50);
    for (int index = 0; index < 50; ++index)
        wildcards.push_back(concat("{a", index, "|b", index, "|c", index, "}"));
    std::set<std::string> words;
    for (const std::string& caption : variantsOf({.text = join(wildcards, ", ")}, {}))
        std::ranges::move(tagsOf(caption), std::inserter(words, words.end()));
    QCOMPARE(words.size(), 150);
}

void TestCaptions::findsCaptionsInOtherFolders() {
    const Files files{{"images/a.png", png()},
                      {"images/b.png", png()},
                      {"images/b.txt", "own"},
                      {"captions/a.txt", "a kettle"},
                      {"captions/b.txt", "not this"}};
    QCOMPARE(outlineOf(scanFiles(files)), "images/a.png=a kettle; images/b.png=own");
    QCOMPARE(outlineOf(scanFiles(files, {"images"})), "a.png=a kettle; b.png=own");
    const Dataset loose = scanFiles(files, {"images/a.png"});
    QCOMPARE(outlineOf(loose), "a.png=a kettle");
    QVERIFY(loose.images[0].captionFile.ends_with("captions/a.txt"));
    const Scratch scratch;
    QCOMPARE(outlineOf(scanDataset({{writeArchive(scratch / "a.zip", files)}})),
             "images/a.png=a kettle; images/b.png=own");
    writeFiles(scratch, files);
    QCOMPARE(outlineOf(scanDataset({{scratch / "images"}, {scratch / "captions"}})), "a.png=a kettle; b.png=own");

    const Files rivals{{"cats/1.png", png()},
                       {"dogs/1.png", png()},
                       {"dogs/2.png", png()},
                       {"captions/1.txt", "whose?"},
                       {"captions/dogs/2.txt", "a dog"}};
    QCOMPARE(outlineOf(scanFiles(rivals)), "cats/1.png=; dogs/1.png=; dogs/2.png=a dog");
    QCOMPARE(outlineOf(scanFiles(rivals, {"dogs"})), "1.png=; 2.png=a dog");

    const Files above{
        {"images/a.png", png()}, {"other/a.png", png()}, {"captions.csv", "file,text\na.png,a lamp\nx.png,x"}};
    QCOMPARE(outlineOf(scanFiles(above, {"images"})), "a.png=a lamp");
    QCOMPARE(outlineOf(scanFiles(above, {"other"})), "a.png=");
}

void TestCaptions::readsATableByItsColumns() {
    QCOMPARE(outlineOf(scanFiles(
                 {{"a.png", png()}, {"train.csv", "image,caption\na.png,a cat"}, {"scores.csv", "a.png,0.9"}})),
             "a.png=a cat");
}

void TestCaptions::aLegacyEncodingNeverBecomesACaption() {
    const Files files{{"a.png", png()}, {"a.txt", "żółw"}, {"b.png", png()}, {"b.txt", "\xBF\xF3\xB3w"}};
    const Dataset dataset = scanFiles(files);
    QCOMPARE(outlineOf(dataset), "a.png=żółw; !b.png");
    VERIFY_CONTAINS(refusalOf(dataset), "b.txt is not in UTF-8");
    QCOMPARE(refusalOf(scanFiles(files, {.leaveOut = {"b.png"}})), "");
}

void TestCaptions::aLegacyNameNeverBecomesACaption() {
    const Dataset paired = scanFiles({{"\xB3.png", png()}, {"\xB3.txt", "its own"}});
    QCOMPARE(outlineOf(paired), "%B3.png=its own");
    VERIFY_CONTAINS(messagesOf(paired), "their names are not UTF-8: %B3.png");
    QCOMPARE(refusalOf(paired), "");
    VERIFY_CONTAINS(
        refusalOf(scanFiles({{"\xB3.png", png()}, {"a.png", png()}, {"metadata.csv", "file,text\nł.png,x\na.png,y"}})),
        "Its name is not UTF-8");

    const Scratch scratch;
    std::string zip = contentOf(writeArchive(scratch / "a.zip", {{"3_XYZw/a.png", png()}}));
    for (size_t place = zip.find("XYZ"); place != std::string::npos; place = zip.find("XYZ"))
        zip.replace(place, 3, "\xBE\xA2\x88"); // As a Polish Windows names it.
    const Dataset zipped = scanDataset({{scratch.write("a.zip", zip)}});
    QCOMPARE(outlineOf(zipped), "3_%BE%A2%88w/a.png*3=");
    VERIFY_CONTAINS(refusalOf(zipped), "is not UTF-8. Rename it.");
}

void TestCaptions::aTableThatCannotBeReadStopsTheRun_data() {
    QTest::addColumn<QByteArray>("bytes");
    QTest::addColumn<QString>("cause");
    QTest::newRow("metadata.csv") << QByteArray("file,text\na.png,a\nb.png,?").replace('?', '\0')
                                  << "line 3 holds a NUL";
    QTest::newRow("metadata.tsv") << QByteArray("file\ttext\na.png\ta\nb.png\t\xB3") << "is not in UTF-8";
    QTest::newRow("captions.csv") << QByteArray("file,text\na.png,a\nb.png,\"b\n") << "is never closed";
    QTest::newRow("meta.csv") << QByteArray("file,text\na.jpg,a\nb.jpg,b\n") << "a.jpg, which is missing";
    QTest::newRow("metadata.json") << QByteArray(R"({"a.png": "a", "b.png": )") << "valid JSON";
    QTest::newRow("metadata.jsonl") << QByteArray() << "gives no captions";
    QTest::newRow("metadata.parquet") << QByteArray("PAR1") << "is cut short or damaged";
    QTest::newRow("dataset.toml") << QByteArray("class_tokens = '\xB3'") << "is not in UTF-8";
}

void TestCaptions::aTableThatCannotBeReadStopsTheRun() {
    QFETCH(const QByteArray, bytes);
    QFETCH(const QString, cause);
    Files files{{"a.png", png()}, {"a.txt", "own"}, {"b.png", png()}, {QTest::currentDataTag(), bytes.toStdString()}};
    VERIFY_CONTAINS(refusalOf(scanFiles(files, {.trigger = "zxy"})), cause);
    files.emplace_back("b.txt", "own"); // Then nothing depends on it.
    QCOMPARE(refusalOf(scanFiles(files)), "");
}

REGISTER_SUITE(TestCaptions)
#include "test_captions.moc"
