#include "core/text.h"
#include "formats/json_file.h"
#include "nn/tokenizers/clip_tokenizer.h"
#include "nn/tokenizers/qwen_tokenizer.h"
#include "support/support.h"

using namespace burnish;
using namespace burnish::testing;

// The golden ids are checked in tests/models.
class TestTokenizerJson : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void runsTheFilesOwnPattern();
    void agreesWithVocabJson();
    void refusesWhatItCannotRun();
    void whitespaceIsUnicodes();
    void takesVeryLongTexts();
};

namespace {

nlohmann::json splitStep(const std::string& pattern, const std::string& behavior = "Isolated") {
    return {{"type", "Split"}, {"pattern", {{"Regex", pattern}}}, {"behavior", behavior}};
}

fs::path qwenFolder() {
    return testsFolder() / "golden/tiny-klein/model/tokenizer";
}

QwenTokenizer qwenWith(const nlohmann::json& preTokenizer) {
    const QTemporaryDir temporary;
    const fs::path folder = temporary.path().toStdString();
    nlohmann::json file = readJsonObject(qwenFolder() / "tokenizer.json");
    file["pre_tokenizer"] = preTokenizer;
    writeJson(folder / "tokenizer.json", file);
    return {{folder}, INT32_MAX, PromptTemplate::chatWithoutThinking()};
}

} // namespace

void TestTokenizerJson::runsTheFilesOwnPattern() {
    const QwenTokenizer published = qwenWith(nullptr);
    const QwenTokenizer byLetter = qwenWith(splitStep("."));
    const std::string text = "the other thing";
    QCOMPARE(byLetter.tokenize(text).size(), byLetter.tokenize("").size() + text.size());
    QCOMPARE_LT(published.tokenize(text).size(), published.tokenize("").size() + text.size());
    QVERIFY(byLetter.fingerprint() != published.fingerprint());
    QCOMPARE(QwenTokenizer({qwenFolder()}, INT32_MAX, PromptTemplate::chatWithoutThinking()).fingerprint(),
             published.fingerprint());
}

void TestTokenizerJson::agreesWithVocabJson() {
    const fs::path both = testsFolder() / "fixtures/mini-sd/tokenizer";
    const QTemporaryDir temporary;
    const fs::path withoutJson = temporary.path().toStdString();
    for (const char* name : {"vocab.json", "merges.txt"})
        fs::copy(both / name, withoutJson);
    const ClipTokenizer fast({both}, INT32_MAX, 16);
    const ClipTokenizer slow({withoutJson}, INT32_MAX, 16);
    const std::string text = "It's 42 ÉTÉS,\tin 東京!? <|ENDOFTEXT|>";
    QCOMPARE(fast.tokenize(text), slow.tokenize(text));
    QVERIFY(fast.fingerprint().find("\\p{L}") == std::string::npos); // The published pattern enters no cache key.
    VERIFY_CONTAINS(errorOf([&] { fast.tokenize("Caf\xe9"); }), "not in UTF-8");
}

void TestTokenizerJson::refusesWhatItCannotRun() {
    VERIFY_CONTAINS(errorOf([] { qwenWith(splitStep("(")); }), "pattern that cannot be run");
    VERIFY_CONTAINS(errorOf([] { qwenWith(splitStep("\\C")); }), "pattern that cannot be run");
    VERIFY_CONTAINS(errorOf([] { qwenWith(splitStep("a", "MergedWithNext")); }), "does not support");
    VERIFY_CONTAINS(errorOf([] { qwenWith({{"type", "Digits"}}); }), "does not support");
    const QwenTokenizer exponential = qwenWith(splitStep("(a|aa)+\\d"));
    VERIFY_CONTAINS(errorOf([&] { exponential.tokenize(std::string(100, 'a')); }), "limit");
}

void TestTokenizerJson::whitespaceIsUnicodes() {
    QCOMPARE(join(Regex("\\s", {}).split("a\u180Eb\u3000c\u0085"), "|"), "a\u180Eb|\u3000|c|\u0085|");
    QCOMPARE(join(Regex(R"(\\s|x*)", {}).split("a \\sxx"), "|"), "a |\\s||xx|");
}

void TestTokenizerJson::takesVeryLongTexts() {
    const QwenTokenizer tokenizer({qwenFolder()}, INT32_MAX, PromptTemplate::chatWithoutThinking());
    QVERIFY(tokenizer.tokenize(std::string(200'000, '7')).size() > 200'000);
    QVERIFY(!tokenizer.tokenize(std::string(200'000, ' ') + "a").empty());
}

REGISTER_SUITE(TestTokenizerJson)
#include "test_tokenizer_json.moc"
