#include "data/augmentation.h"
#include "formats/json_file.h"
#include "support/datasets.h"

#include <QStringEncoder>
#include <set>
#include <sys/stat.h>

using namespace burnish;
using namespace burnish::testing;

class TestSources : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void readsTheMessyFixtures_data();
    void readsTheMessyFixtures();
    void readsEverySpellingOfEveryFormat_data();
    void readsEverySpellingOfEveryFormat();
    void namesEachBadRowAndGoesOn();
    void typedQuotesSwallowNoRows();
    void doesNotGuessTheCaptionColumn();
    void saysWhenItTakesTheOnlyColumn();
    void pathsOfAnotherMachineFindTheirOwnImages();
    void aTableThatIsGivenChoosesTheImages();
    void pairsCaptionFiles();
    void notesWhatMayBeUnexpected();
    void classifiesFiles();
    void readsKohyasFolders();
    void readsKohyasConfig();
    void readsLooseFilesAndSeveralFolders();
    void aTableDroppedWithItsImagesCaptionsThem();
    void readsArchives_data();
    void readsArchives();
    void readsWebDatasetShards();
    void salvagesADamagedArchive();
    void saysWhatItLookedFor();
    void detectsAFileReplacedWithTheSameSizeAndTime();
};

namespace {

std::string outline(const Files& files, const char* given = "") {
    return outlineOf(scanFiles(files, {given}));
}

// The same text as each editor and spreadsheet saves it.
std::vector<std::string> spellingsOf(const std::string& text) {
    std::vector<std::string> spellings;
    for (const char* ending : {"\n", "\r\n", "\r"}) {
        const QString lines = toQString(text).replace("\n", ending);
        spellings.push_back(lines.toStdString());
        for (const auto encoding : {QStringEncoder::Utf8, QStringEncoder::Utf16LE, QStringEncoder::Utf16BE})
            spellings.push_back(
                QByteArray(QStringEncoder(encoding, QStringEncoder::Flag::WriteBom)(lines)).toStdString());
    }
    return spellings;
}

} // namespace

void TestSources::readsTheMessyFixtures_data() {
    QTest::addColumn<bool>("zipped");
    for (const char* name : {"loose", "kohya", "csv", "jsonl"})
        for (const bool zipped : {false, true})
            QTest::addRow("%s%s", name, zipped ? ".zip" : "") << zipped;
}

void TestSources::readsTheMessyFixtures() {
    QFETCH(const bool, zipped);
    const std::string name = fs::path(QTest::currentDataTag()).stem();
    const nlohmann::json expected = readJsonObject(messy() / "expected.json").at(name);
    const Scratch scratch;
    Files files;
    for (const auto& [path, bytes] : snapshotOf(messy() / name))
        if (isFile(path))
            files.emplace_back(path.lexically_relative(messy() / name), bytes);
    const Dataset dataset = scanDataset({{zipped ? writeArchive(scratch / "a.zip", files) : messy() / name}});

    QCOMPARE(dataset.images.size(), expected["pictures"].size());
    for (const DatasetImage& image : dataset.images) {
        const nlohmann::json& entry = expected["pictures"].at(image.file.name);
        QCOMPARE(image.captions(), std::vector{entry["caption"].get<std::string>()});
        QCOMPARE(image.info.size, (Size{entry["width"], entry["height"]}));
        QCOMPARE(image.imageSettings.repeats, entry["repeats"].get<int64_t>());
        const Image quarters = prepareImage(image, cropToCover(image.info.size, {2, 2}));
        for (size_t index = 0; index < quarters.rgb.size(); ++index)
            QVERIFY2(std::abs(quarters.rgb[index] - entry["quarters"][index / 3][index % 3].get<int>()) <= 8,
                     image.file.name.c_str());
    }
    std::multiset<std::string> problems;
    for (const Problem& problem : dataset.findings.problems)
        problems.insert(problem.name);
    QCOMPARE(problems, expected["problems"].get<std::multiset<std::string>>());
    QCOMPARE(dataset.findings.systemFiles, name == "loose" ? 5 : 0);
    QCOMPARE(refusalOf(dataset), "");
}

void TestSources::readsEverySpellingOfEveryFormat_data() {
    QTest::addColumn<QString>("name");
    QTest::addColumn<QString>("text");
    const auto add = [](const char* row, const char* name, const char* text) { QTest::newRow(row) << name << text; };
    add("commas", "metadata.csv", "file_name,text\nin/é.png,\"café, au lait\"\nin/b.png,007\n");
    add("semicolons", "Metadata.CSV", "File Name;Caption\nin\\é.png;café, au lait\nin\\b.png;007");
    add("tabs", "metadata.tsv", "TEXT\tFILE_NAME\ncafé, au lait\t./in/é.png\n007\tIN/B.PNG\n");
    add("a title and empty rows", "metadata.csv",
        "My images, 2026,\n,,\n\nid,file_name,meaning\n1,in/é.png,\"café, au lait\"\n,,\n\n2,in/b.png,007\n");
    add("Excel's hint", "metadata.csv",
        "sep=;\n\"image\";\"prompt\";\"rating\"\n\"in/é.png\";\"café,\nau lait\";5\n\"in/b.png\";\"007\";4\n");
    add("typed without quotes", "captions.csv", "file_name, text\nin/é.png, café, au lait\nin/b.png, 007\n");
    add("no header", "metadata.csv", "in/é.png|café, au lait\nin/b.png|007\n");
    add("a header in German", "metadata.csv", "Bild;Beschreibung\né.png;café, au lait\nb.png;007\n");
    add("lines of JSON", "metadata.jsonl",
        "\n{\"File_Name\": \"in\\\\e\\u0301.png\", \"Text\": \"café, au lait\"}\n\n{\"text\": \"007\", \"file_name\": "
        "\"in/b.png\"}");
    add("a list in JSON", "metadata.json",
        "[{\"image\": \"in/é.png\", \"caption\": \"café, au lait\"},\n{\"image\": \"in/b.png\", \"caption\": "
        "\"007\"}]");
    add("kohya's JSON", "meta_lat.json",
        "{\"C:\\\\me\\\\in\\\\é.png\": {\"caption\": \"café\", \"tags\": \"au lait\"},\n\"in/b\": {\"tags\": \"007\", "
        "\"image_size\": [1, 1]}}");
    add("kohya's lines", "metadata.jsonl",
        "{\"image_path\": \"/gone/in/é.png\", \"caption\": \"café\", \"tags\": \"au lait\"}\n{\"image_path\": "
        "\"in/b.png\", \"caption\": \"007\"}\n");
    add("a caption file", "in/É.TXT", "\n  café, au lait \n\n");
    add("kohya's TOML", "dataset.toml",
        "[[datasets]]\n[[datasets.subsets]]\nimage_dir = 'D:\\me\\in'\nclass_tokens = 'café, au lait'\n");
}

void TestSources::readsEverySpellingOfEveryFormat() {
    QFETCH(const QString, name);
    QFETCH(const QString, text);
    for (const std::string image : {"in/é.png", "in/e\xCC\x81.png"}) {
        for (const std::string& bytes : spellingsOf(text.toStdString())) {
            Files files{{image, png()}, {"in/b.png", png()}, {name.toStdString(), bytes}};
            if (!text.contains("007"))
                files.emplace_back("in/b.txt", "007");
            QCOMPARE(outline(files), concat("in/b.png=007; ", image, "=café, au lait"));
        }
    }
}

void TestSources::namesEachBadRowAndGoesOn() {
    const Scratch scratch;
    writeFiles(scratch, {{"outside.png", png()},
                         {"set/a.png", png()},
                         {"set/b.png", png()},
                         {"set/long.png", png()},
                         {"set/other/gone.png", png()}});
    scratch.write("set/metadata.jsonl", concat(R"({"file_name": "a.png", "text": ["one", "other"]}
{"file_name": "b.png", "text": "cut
{"text": "nameless"}
{"file_name": "in/gone.png", "text": "x"}
{"file_name": "../outside.png", "text": "x"}
{"file_name": "long.png", "text": ")",
                                               std::string(65537, 'x'), "\"}"));
    const Dataset dataset = scanDataset({{scratch / "set"}});
    QCOMPARE(outlineOf(dataset), "a.png=one|other; b.png=; other/gone.png=; !metadata.jsonl; !metadata.jsonl; "
                                 "!in/gone.png; !../outside.png; !long.png");
    for (const char* part :
         {"line 2, does not hold", "line 3, names no image", "which is missing", "leads outside", "limit of 64 KiB"})
        VERIFY_CONTAINS(messagesOf(dataset), part);

    QCOMPARE(outline({{"a.png", png()},
                      {"b.png", png()},
                      {"metadata.csv", "file_name,text\na.png,one\nb.png,\"open\na.png,two\n"}}),
             "a.png=one|two; b.png=; !metadata.csv");
    QCOMPARE(outline({{"a.png", png()}, {"metadata.csv", "text,file_name\none,two,a.png\n"}}), "a.png=; !metadata.csv");
}

void TestSources::typedQuotesSwallowNoRows() {
    for (const char* separator : {",", "\t"})
        QCOMPARE(outline({{"a.png", png()},
                          {"b.png", png()},
                          {"c.png", png()},
                          {"d.png", png()},
                          {"metadata.csv", toQString("file_name#text\na.png#\"Sunset\" by Monet\nb.png#a 5\" disk\n"
                                                     "c.png#\"red, \"\"big\"\"\"\nd.png#\"says \"hi\" twice\"")
                                               .replace("#", separator)
                                               .toStdString()}}),
                 "a.png=\"Sunset\" by Monet; b.png=a 5\" disk; c.png=red, \"big\"; d.png=says \"hi\" twice");
}

void TestSources::saysWhenItTakesTheOnlyColumn() {
    QCOMPARE(outline({{"a.png", png()}, {"b.png", png()}, {"metadata.jsonl", R"({"file_name": "a.png", "source": "web"}
{"file_name": "b.png", "source": "web", "text": "a dog"})"}}),
             "a.png=; b.png=a dog");
    QCOMPARE(
        outline({{"a.png", png()}, {"metadata.jsonl", R"({"file_name": "a.png", "label": 0, "objects": {"box": 1}})"}}),
        "a.png=");
    QCOMPARE(outline({{"a.png", png()}, {"meta.json", R"({"a.png": {"text": "a cat", "tags": ["x"]}})"}}),
             "a.png=a cat");
    QCOMPARE(outline({{"a.png", png()}, {"b.png", png()}, {"meta.json", R"({"a.png": "cat", "b": "dog"})"}}),
             "a.png=cat; b.png=dog");
    const Scratch scratch;
    writeFiles(scratch, {{"a.png", png()}, {"metadata.csv", "file_name,label\na.png,cat"}});
    VERIFY_CONTAINS(messagesOf(scanDataset({{scratch.path()}})), "`label` is used for the captions");
    scratch.write("metadata.csv", "file_name,label\na.png,0");
    VERIFY_CONTAINS(refusalOf(scanDataset({{scratch.path()}})), "`label` holds only numbers");
}

void TestSources::pathsOfAnotherMachineFindTheirOwnImages() {
    QCOMPARE(outline({{"dogs/1.png", png()},
                      {"dogs/meta.json", R"({"/data/cats/1.png": "cat", "/data/dogs/1.png": "dog"})"}}),
             "dogs/1.png=dog; !/data/cats/1.png");
    QCOMPARE(outline({{"images/1.png", png()},
                      {"set.toml", "[[datasets]]\n[[datasets.subsets]]\nimage_dir = '/a/images'\n"
                                   "[[datasets.subsets]]\nimage_dir = '/b/images'"}}),
             "images/1.png=; !/b/images");
}

void TestSources::doesNotGuessTheCaptionColumn() {
    const Scratch scratch;
    writeFiles(scratch, {{"a.png", png()}, {"metadata.csv", "file_name,english,french\na.png,cat,chat\n"}});
    VERIFY_CONTAINS(errorOf([&] { scanDataset({{scratch.path()}}); }), "`english`, `french`");
    QCOMPARE(outlineOf(scanDataset({{.path = scratch.path(), .captionColumn = "French"}})), "a.png=chat");
    VERIFY_CONTAINS(errorOf([&] { scanDataset({{.path = scratch.path(), .captionColumn = "dutch"}}); }),
                    "has no column `dutch`");
    const std::vector<DataSource> both{{.path = scratch.path(), .captionColumn = "english"},
                                       {.path = scratch.path(), .captionColumn = "french"}};
    QCOMPARE(outlineOf(scanDataset(both)), "a.png=cat; a.png=chat");
    scratch.write("a.txt", "own");
    QCOMPARE(outlineOf(scanDataset({{scratch.path()}})), "a.png=own; !metadata.csv");
}

void TestSources::aTableThatIsGivenChoosesTheImages() {
    QCOMPARE(outline({{"a.png", png()},
                      {"b.png", png()},
                      {"c.png", png()},
                      {"mine.csv", "file,text\na.png,one\na.png,two\nc.png,\n"}},
                     "mine.csv"),
             "a.png=one|two; c.png=");
}

void TestSources::pairsCaptionFiles() {
    QCOMPARE(
        outline(
            {{"a.png", png()}, {"a.jpg", png()}, {"a.txt", "both"}, {"a.caption", "older"}, {"a.jpg.txt", "its own"}}),
        "a.jpg=its own; a.png=both");
    QCOMPARE(outline({{"A.png", png()}, {"a.png", png()}, {"a.txt", "one\r\nother"}}), "A.png=; a.png=one|other");
    QCOMPARE(outline({{"a.png", png()}, {"a.txt", "edited"}, {"metadata.csv", "file_name,text\na.png,old"}}),
             "a.png=edited");
    QCOMPARE(outline({{"a.png", png()}, {"b.png", png()}, {"b.txt", std::string(65537, 'x')}}), "a.png=; !b.png");
    QCOMPARE(outline({{"a.png", png()}, {"b.png", png()}, {"b.txt", std::string("not UTF-16!\0", 12)}}),
             "a.png=; !b.png");

    const Scratch scratch;
    writeFiles(scratch, {{"a.png", png()}, {"a.txt", "a cat"}, {"b.png", png()}});
    QCOMPARE(outlineOf(scanDataset({{.path = scratch.path(), .repeats = 2, .trigger = "sks", .caption = "an animal"}})),
             "a.png*2=sks, a cat; b.png*2=sks, an animal");
    QCOMPARE(scanDataset({{.path = scratch.path(), .trigger = "sks"}}).images.at(1).caption(), "sks");
}

void TestSources::notesWhatMayBeUnexpected() {
    const Scratch scratch;
    writeFiles(scratch, {{"2_a b/a.png", png()},
                         {"2_a b/a.jpg", png()},
                         {"2_a b/a.txt", "one\nother"},
                         {"2_a b/a.caption", "older"},
                         {"sample/b.png", png()}});
    const std::string notes = messagesOf(scanDataset({{scratch.path()}}));
    VERIFY_CONTAINS(notes, toQString(concat("has another caption file: ", scratch / "2_a b/a.caption.")));
    VERIFY_CONTAINS(notes, toQString(concat("of one name: ", scratch / "2_a b/a.txt.")));
    VERIFY_CONTAINS(notes,
                    toQString(concat("picks just one of a caption's lines: ", scratch / "2_a b/a.jpg and 1 other.")));
    VERIFY_CONTAINS(notes, toQString(concat("like `10_name`: ", scratch / "sample/b.png.")));
}

void TestSources::classifiesFiles() {
    const Scratch scratch;
    writeFiles(scratch, {{"download", png()},
                         {"download.txt", "bare"},
                         {"odd\n\\*?\xE9.dat", png()},
                         {"a-masklabel.png", png()},
                         {"film.mp4", "BM"},
                         {"__MACOSX/a.png", png()},
                         {"@eaDir/a.png", png()},
                         {"THUMBS.DB", ""},
                         {"photo.NEF", contentOf(testsFolder() / "fixtures/formats/plain.tif")},
                         {"backup.zip", ""},
                         {"run/run.yaml", ""},
                         {"run/run.json", ""},
                         {"run/targets/00.png", png()},
                         {"z/inner/b.png", png()}});
    fs::create_directory_symlink(scratch.path(), scratch / "z/inner/loop");
    fs::create_directory_symlink(scratch / "z", scratch / "alias");
    fs::create_symlink("itself.png", scratch / "itself.png");
    mkfifo((scratch / "pipe.png").c_str(), 0600);
    const Dataset dataset = scanDataset({{scratch.path()}});
    QCOMPARE(outlineOf(dataset),
             "download=bare; odd%0A%5C%2A%3F%E9.dat=; z/inner/b.png=; !photo.NEF; !itself.png; !pipe.png");
    QCOMPARE(dataset.findings.systemFiles, 3);
    QCOMPARE(dataset.findings.otherFiles, 3);
    VERIFY_CONTAINS(messagesOf(dataset), "backup.zip, will not be read");
    VERIFY_CONTAINS(errorOf([&] { scanDataset({{scratch / "run"}}); }), "is a run, not a folder of images");
}

void TestSources::readsKohyasFolders() {
    const Files files{{"img/3_a cat/deep/a.png", png()},
                      {"img/0_off/a.png", png()},
                      {"reg/1_cat/a.png", png()},
                      {"2024_summer/a.png", png()},
                      {"01_intro/a.png", png()}};
    QCOMPARE(outline(files),
             "01_intro/a.png=; 2024_summer/a.png=; img/3_a cat/deep/a.png*3=a cat; reg/1_cat/a.png (class)=cat");
    QCOMPARE(outline(files, "img/3_a cat"), "deep/a.png*3=a cat");
    QCOMPARE(outline(files, "reg"), "1_cat/a.png=cat");
    const Scratch scratch;
    QCOMPARE(outlineOf(scanDataset({{writeArchive(scratch / "2_cat.zip", {{"a.png", png()}})}})), "a.png*2=cat");
    writeArchive(scratch / "0_shard.tar", {{"a.png", png()}});
    QCOMPARE(outlineOf(scanDataset({{scratch.path()}})), "0_shard.tar/a.png=; 2_cat.zip/a.png=");
    QCOMPARE(outline(files, "img/0_off"), "a.png=");
    QCOMPARE(outline({{"0_raw/a.png", png()}, {"0_raw/a.txt", "own"}}, "0_raw/a.png"), "a.png=own");
    QCOMPARE(outline({{"100_FUJI/a.png", png()}, {"101_0405/a.png", png()}, {"DCIM/100_ABCD/a.png", png()}}),
             "100_FUJI/a.png=; 101_0405/a.png=; DCIM/100_ABCD/a.png=");
    QCOMPARE(outline({{"100_OHWX man/a.png", png()}}), "100_OHWX man/a.png*100=OHWX man");
}

void TestSources::readsKohyasConfig() {
    const Scratch scratch;
    writeFiles(scratch, {{"5_a/a.png", png()},
                         {"5_a/a.tags", "tagged"},
                         {"5_a/a.txt", "not this"},
                         {"5_a/deep/no.png", png()},
                         {"b/b.png", png()},
                         {"b/unlisted.png", png()},
                         {"reg/r.png", png()},
                         {"list.json", R"({"b": {"caption": "listed"}})"}});
    const fs::path config = scratch.write("config/set.toml", R"([general]
num_repeats = 2
shuffle_caption = true
[[datasets]]
caption_prefix = "art,"
  [[datasets.subsets]]
  image_dir = "../5_a"
  caption_extension = "tags"
  flip_aug = true
  [[datasets.subsets]]
  image_dir = "../b"
  metadata_file = "../list.json"
  num_repeats = 7
  caption_suffix = "by me"
  [[datasets.subsets]]
  image_dir = "../reg"
  is_reg = true
  [[datasets.subsets]]
  image_dir = "gone"
)");
    const Dataset dataset = scanDataset({{config}});
    QCOMPARE(outlineOf(dataset),
             "../5_a/a.png*2=art, tagged; ../b/b.png*7=art, listed by me; ../reg/r.png (class)*2=art; !gone");
    QVERIFY(dataset.images[0].imageSettings.flip && !dataset.images[1].imageSettings.flip);
    for (const char* part : {"`shuffle_caption` (the recipe has `captions.shuffle`)", "does not list 1 other image"})
        VERIFY_CONTAINS(messagesOf(dataset), part);

    scratch.write("config/own.png", png()); // A config that is only found leads nowhere outside its folder.
    QCOMPARE(outlineOf(scanDataset({{scratch / "config"}})), "own.png=");
    scratch.write("config/set.toml", "[[datasets]]\n[[datasets.subsets]]\nnum_repeats = 'ten'");
    VERIFY_CONTAINS(errorOf([&] { scanDataset({{config}}); }), "line 3: `num_repeats`");
    scratch.write("config/set.toml", join(std::vector<std::string>(200'000, "a"), ".") + " = 1");
    VERIFY_CONTAINS(errorOf([&] { scanDataset({{config}}); }), "limit of 1,000 dots");
}

void TestSources::readsLooseFilesAndSeveralFolders() {
    const Scratch scratch;
    writeFiles(scratch, {{"one/a.png", png()},
                         {"one/a.txt", "cat"},
                         {"one/b.png", png()},
                         {"one/bad.png", ""},
                         {"one/unchosen.png", png()},
                         {"one/metadata.csv", "file_name,text\nb.png,dog"},
                         {"two/a.png", png()},
                         {"none/notes.md", ""}});
    std::vector<DataSource> sources;
    for (const char* name : {"one/a.png", "one/a.txt", "one/b.png", "one/bad.png", "two", "two/a.png", "none"})
        sources.push_back({scratch / name});
    sources.push_back({.path = scratch / "two", .repeats = 2, .trigger = "again"});
    QCOMPARE(outlineOf(scanDataset(sources)), "a.png=cat; b.png=dog; a.png=; a.png*2=again; !none; !bad.png");
}

void TestSources::aTableDroppedWithItsImagesCaptionsThem() {
    const Scratch scratch;
    writeFiles(scratch, {{"a.png", png()},
                         {"in/b.png", png()},
                         {"labels.csv", "file,text\na.png,cat\nin/b.png,dog"},
                         {"labels.json", R"({"a.png": "cat", "in/b.png": "dog"})"}});
    for (const char* table : {"labels.csv", "labels.json"}) {
        const Dataset dataset =
            scanDataset({{scratch / "a.png"}, {.path = scratch / "in", .leaveOut = {"b.png"}}, {scratch / table}});
        QCOMPARE(outlineOf(dataset), "a.png=cat; in/b.png=dog");
        QCOMPARE(dataset.countWithRepeats(), 1);
    }
    fs::rename(scratch / "labels.csv", scratch / "metadata.csv");
    for (const char* below : {"in", "in/b.png"})
        QCOMPARE(outlineOf(scanDataset({{scratch / below}})), "b.png=dog");
}

void TestSources::readsArchives_data() {
    QTest::addColumn<bool>("isUnpacked");
    for (const char* name : {"a.zip", "a.tar", "a.tar.gz", "a.tar.xz", "a.tar.bz2"})
        QTest::newRow(name) << (name != std::string("a.tar"));
}

void TestSources::readsArchives() {
    QFETCH(const bool, isUnpacked);
    const OwnCache cache;
    const Scratch scratch;
    const std::string deep = concat("2_水 a/", std::string(150, 'n'));
    const fs::path archive = writeArchive(scratch / QTest::currentDataTag(), {{"./" + deep + ".png", png(1)},
                                                                              {deep + ".txt", "water"},
                                                                              {"../escape.png", png()},
                                                                              {"/root.png", png()},
                                                                              {"__MACOSX/._b.png", ""},
                                                                              {"run/run.yaml", ""},
                                                                              {"run/run.json", ""},
                                                                              {"run/targets/00.png", png()},
                                                                              {"b.png", png(5)},
                                                                              {"b.png", png(2)},
                                                                              {"cut.png", png().substr(0, 60)}});
    const auto check = [&] {
        const Dataset dataset = scanDataset({{archive}});
        QCOMPARE(outlineOf(dataset), concat(deep, ".png*2=water; b.png=; !../escape.png; !/root.png; !cut.png"));
        QCOMPARE(dataset.images[1].file.read(UINT32_MAX), png(2));
        QVERIFY(dataset.images[0].captionFile.empty());
    };
    check();
    QCOMPARE(cache.entries().size(), isUnpacked ? 3 : 1);
    for (const fs::path& entry : cache.entries()) {
        writeDurably(entry, std::string(stampOf(entry).bytes, 'x'));
        check();
    }
    QCOMPARE(entriesOf(scratch.path()).size(), 1);
}

void TestSources::readsWebDatasetShards() {
    const Scratch scratch;
    writeArchive(scratch / "0.tar", {{"01.jpg", png()},
                                     {"01.txt", "text"},
                                     {"01.json", R"({"caption": "not this"})"},
                                     {"02.jpg", png()},
                                     {"02.json", R"({"url": "x", "caption": "json"})"}});
    writeArchive(scratch / "1.tar", {{"01.photo.jpg", png()},
                                     {"01.txt", "by its key"},
                                     {"02.v1.png", png()},
                                     {"02.v2.png", png()},
                                     {"02.v2.txt", "own"}});
    scratch.write("2.tar", "not an archive");
    QCOMPARE(outlineOf(scanDataset({{scratch.path()}})), "0.tar/01.jpg=text; 0.tar/02.jpg=json; 1.tar/01.photo.jpg=by "
                                                         "its key; 1.tar/02.v1.png=; 1.tar/02.v2.png=own; !2.tar");
}

void TestSources::salvagesADamagedArchive() {
    const Scratch scratch;
    const Files files{{"a.png", png()}, {"b.png", png(1, {400, 400})}};
    for (const char* name : {"cut.tar", "cut.zip"}) {
        fs::resize_file(writeArchive(scratch / name, files), 20'000);
        const Dataset dataset = scanDataset({{scratch / name}});
        QVERIFY2(outlineOf(dataset).starts_with("a.png=; !b.png"), name);
        VERIFY_CONTAINS(messagesOf(dataset), "b.png is cut short");
    }
    VERIFY_CONTAINS(
        errorOf([&] { scanDataset({{writeArchive(scratch / "locked.zip", files, "zip:encryption=traditional")}}); }),
        "a.png is encrypted");

    std::string zip = contentOf(writeArchive(scratch / "bomb.zip", files, "zip:compression=store"));
    for (const size_t sizeUnpacked : {zip.rfind("PK\x01\x02") + 24, zip.rfind("PK\x03\x04") + 22})
        zip.replace(sizeUnpacked, 4, "\x01\x01\x01\x50");
    VERIFY_CONTAINS(messagesOf(scanDataset({{scratch.write("bomb.zip", zip)}})),
                    "b.png unpacks to more than the limit of 1 GiB");
}

void TestSources::saysWhatItLookedFor() {
    const Scratch scratch;
    const auto errorText = [](const fs::path& path) { return errorOf([&] { scanDataset({{path}}); }); };
    VERIFY_CONTAINS(errorText(scratch.path()), "looked for JPEG, PNG, WebP, TIFF, BMP, GIF, HEIC, AVIF or JPEG XL");
    VERIFY_CONTAINS(errorText(scratch / "none"), "There is no folder or file");
    VERIFY_CONTAINS(errorText(scratch.write("a.rar", "Rar!\x1A\x07 and so on")), "not a zip or tar archive");
}

void TestSources::detectsAFileReplacedWithTheSameSizeAndTime() {
    const Scratch scratch;
    const std::string bytes = contentOf(testsFolder() / "fixtures/formats/plain.bmp");
    const fs::path file = scratch.write("a.bmp", bytes);
    const auto time = fs::last_write_time(file);
    const std::string before = scanDataset({{file}}).images.at(0).info.hash;
    QTest::qWait(20); // The system's clock for files is coarse.
    damage(file);
    fs::last_write_time(file, time);
    QVERIFY(scanDataset({{file}}).images.at(0).info.hash != before);
}

REGISTER_SUITE(TestSources)
#include "test_sources.moc"
