#include "caption/batching.h"
#include "caption/captioner_check.h"
#include "core/hub_cache.h"
#include "data/booru_tags.h"
#include "data/generated_caption.h"
#include "formats/safetensors.h"
#include "hub/caption_models.h"
#include "nn/networks/qwen3_vision.h"
#include "support/datasets.h"
#include "support/generated_tokens.h"
#include "support/local_chat.h"
#include "support/local_hub.h"

using namespace burnish;
using namespace burnish::testing;

class TestCaptioners : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void generatesAsTransformers_data();
    void generatesAsTransformers();
    void tagsAsTimm();
    void readsComfysFileAsItsFolder();
    void takesImagesOfAnyShape();
    void tidiesAReply_data();
    void tidiesAReply();
    void checkWantsTheRedCircle_data();
    void checkWantsTheRedCircle();
    void halvesABatchThatRunsOutOfMemory();
    void defaultSuitsTheHardware();
    void downloadsWhatEachModelNeeds();
    void refusesOtherModels();
};

namespace {

nlohmann::json expectedOfCaptioners() {
    return nlohmann::json::parse(contentOf(captionerGolden("expected.json")));
}

std::vector<fs::path> goldenImages() {
    return {captionerGolden("square.png"), captionerGolden("tall.png"), captionerGolden("wide.png")};
}

std::string captionOf(Captioner& captioner, const CaptionQuery& query, int64_t maxTokens, double threshold = 0) {
    std::string caption;
    captioner.caption({&query, 1}, {maxTokens, threshold, [] {}},
                      [&](size_t, const CaptionResult& result) { caption = std::get<std::string>(result); });
    return caption;
}

// Says the same of every image, and runs out of memory past three.
struct Parrot final : Captioner {
    explicit Parrot(std::string text, bool isTagger = false) : reply(std::move(text)), tags(isTagger) {}

    int64_t maxSide() const override { return 8; }
    size_t maxBatchSize() const override { return 32; }
    bool writesTags() const override { return tags; }
    bool isProven() const override { return false; }
    void caption(std::span<const CaptionQuery> queries, const CaptionOptions&, const OnCaption& onCaption) override {
        batches.push_back(queries.size());
        onCaption(0, reply);
        TORCH_CHECK_WITH(OutOfMemoryError, queries.size() <= 3, "out of memory");
        for (size_t query = 1; query < queries.size(); ++query)
            onCaption(query, reply);
    }

    std::string reply;
    bool tags;
    std::vector<size_t> batches;
};

} // namespace

void TestCaptioners::generatesAsTransformers_data() {
    QTest::addColumn<QString>("name");
    for (const char* name : {"smol-vlm", "qwen3-vl"})
        QTest::newRow(name) << name;
}

// transformers took the images one at a time, and here their prompts of three lengths share a batch.
void TestCaptioners::generatesAsTransformers() {
    QFETCH(const QString, name);
    const nlohmann::json expected = expectedOfCaptioners();
    const auto model = openCaptioner(captionerGolden(name.toStdString()));
    QCOMPARE(
        nlohmann::json(generatedTokens(*model, goldenImages(), expected["instruction"], expected["max_tokens"])).dump(),
        expected[name.toStdString()].dump());
    QCOMPARE(captionOf(*model, {readImage(goldenImages()[1]).image, expected["instruction"]}, expected["max_tokens"]),
             captionFrom({expected[name.toStdString() + "-text"][1], true}));
}

// A threshold just either side of each probability pins it.
void TestCaptioners::tagsAsTimm() {
    const auto tagger = openCaptioner(captionerGolden("tagger"));
    const std::vector<BooruTag> tags = readBooruTags(captionerGolden("tagger/selected_tags.csv"));
    QCOMPARE(concat(tags[1].name, "|", tags[2].name), "^_^|tag number 0");
    for (size_t image = 0; image < goldenImages().size(); ++image) {
        const std::vector<double> probabilities = expectedOfCaptioners()["tagger"][image];
        std::map<double, std::string, std::greater<>> ranked; // Without the rating and the character.
        for (size_t index = 1; index + 1 < tags.size(); ++index)
            ranked[probabilities[index]] = tags[index].name;
        const CaptionQuery query{readImage(goldenImages()[image]).image};
        std::vector<std::string> above;
        for (const auto& [probability, name] : ranked) {
            QCOMPARE(captionOf(*tagger, query, 0, probability + 1e-5), join(above, ", "));
            above.push_back(name);
            QCOMPARE(captionOf(*tagger, query, 0, probability - 1e-5), join(above, ", "));
        }
    }
}

// A file states no config, so the model has the published constants that its shapes cannot tell.
void TestCaptioners::readsComfysFileAsItsFolder() {
    const Scratch scratch;
    const ConfigFile config(
        scratch.write("folder/config.json", R"({"model_type": "qwen3_vl", "tie_word_embeddings": true,
        "text_config": {"vocab_size": 400, "hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 3,
                        "num_attention_heads": 2, "num_key_value_heads": 1, "rope_theta": 5000000},
        "vision_config": {"depth": 24, "hidden_size": 64, "intermediate_size": 8, "out_hidden_size": 32,
                          "num_position_embeddings": 16, "deepstack_visual_indexes": [5, 11, 17]}})"));
    WeightReader reader = WeightReader::ofShapes("captioner");
    const Qwen3Vision tower(Weights(reader) / "model.visual", config.section("vision_config"));
    const CausalLm decoder(Weights(reader) / "model", std::nullopt, config, at::kMeta);
    NamedTensors tensors;
    for (const auto& [name, tensor] : reader.randomTensors())
        tensors[name] = tensor.read() * (name.starts_with("model.layers") ? 4 : 1); // Or one token would be repeated.
    const fs::path file = scratch / "ComfyUI/models/text_encoders/qwen3vl_4b_bf16.safetensors";
    createFolder(file.parent_path());
    for (const fs::path& path : {file, scratch / "folder/model.safetensors"})
        writeSafetensors(path, tensors);
    for (const char* path : {"folder/tokenizer.json", "ComfyUI/comfy/text_encoders/qwen25_tokenizer/tokenizer.json"})
        scratch.copy(captionerGolden("qwen3-vl/tokenizer.json"), path);
    const auto tokensOf = [](const fs::path& model) {
        return generatedTokens(*openCaptioner(model), goldenImages(), "a", 12);
    };
    const std::vector<Shape> fromFolder = tokensOf(scratch / "folder");
    QVERIFY(tokensOf(file) == fromFolder);
    QVERIFY(std::set(fromFolder[0].begin(), fromFolder[0].end()).size() > 1);

    std::erase_if(tensors, [](const auto& each) { return each.first.starts_with("model.visual"); });
    const fs::path textOnly = file.parent_path() / "qwen3vl_4b_cut.safetensors";
    writeSafetensors(textOnly, tensors);
    VERIFY_CONTAINS(errorOf([&] { openCaptioner(textOnly); }), "with its vision tower");
    const LocalHub emptyHome;
    QVERIFY(findQwen3VlEncoders(scratch / "ComfyUI") == std::vector{file});
}

void TestCaptioners::takesImagesOfAnyShape() {
    for (const char* name : {"smol-vlm", "qwen3-vl", "tagger"}) {
        const auto model = openCaptioner(captionerGolden(name));
        for (const Size size : {Size{1, 1}, Size{model->maxSide(), 1}, Size{1, model->maxSide()}})
            QVERIFY2(captionOf(*model, {plain(size, 90), "<image><|image_pad|>", "Zxy"}, 3).starts_with("Zxy") !=
                         model->writesTags(),
                     name);
    }
}

void TestCaptioners::tidiesAReply_data() {
    QTest::addColumn<QString>("reply");
    QTest::addColumn<bool>("wasCut");
    QTest::addColumn<QString>("caption");
    QTest::newRow("opening") << " The image shows a dog." << false << "A dog.";
    QTest::newRow("we can see") << "In this picture, we can see that there is a dog." << false << "A dog.";
    QTest::newRow("two openings") << "This is a picture of a dog." << false << "A dog.";
    QTest::newRow("a medium stays") << "This image is a black and white photo of a dog." << false
                                    << "A black and white photo of a dog.";
    QTest::newRow("no opening") << "The picture frame hangs askew." << false << "The picture frame hangs askew.";
    QTest::newRow("tags") << "1girl, ^_^, :d" << false << "1girl, ^_^, :d";
    QTest::newRow("markdown") << "Sure! Here is a caption:\n\n### Scene\n**A dog** runs.\n\n- grass\n- sky" << false
                              << "A dog runs. grass, sky";
    QTest::newRow("reasoning") << "<think>Hm.\nA cat?</think>\nCaption: \"A dog.\"" << false << "A dog.";
    QTest::newRow("only reasoning") << "<think>Hm" << true << "";
    QTest::newRow("loop") << "A dog. It sits. It sits. It sits. It" << true << "A dog. It sits.";
    QTest::newRow("one long sentence") << "A dog that" << true << "A dog that";
    QTest::newRow("loop of clauses") << "A dog, a wall, a door, a wall, a do" << true << "A dog, a wall, a door";
    QTest::newRow("no full stop") << "A dog. Outdoors" << false << "A dog. Outdoors";
    QTest::newRow("refusal") << "I’m sorry, I can't help with that." << false << "";
    QTest::newRow("controls") << "A\x1b[2J dog, 犬." << false << "A [2J dog, 犬.";
}

void TestCaptioners::tidiesAReply() {
    QFETCH(const QString, reply);
    QFETCH(const bool, wasCut);
    QTEST(toQString(captionFrom({reply.toStdString(), wasCut})), "caption");
}

void TestCaptioners::checkWantsTheRedCircle_data() {
    QTest::addColumn<QString>("reply");
    QTest::addColumn<bool>("isTagger");
    QTest::addColumn<bool>("passes");
    QTest::newRow("sound") << "A solid red circle." << false << true;
    QTest::newRow("swapped channels") << "A blue circle, centred." << false << false;
    QTest::newRow("blind") << "A red car." << false << false;
    QTest::newRow("sound tags") << "simple background, no humans" << true << true;
    QTest::newRow("every tag") << QString("x, ").repeated(99) + "no humans" << true << false;
}

void TestCaptioners::checkWantsTheRedCircle() {
    QFETCH(const QString, reply);
    QFETCH(const bool, isTagger);
    QFETCH(const bool, passes);
    Parrot parrot(reply.toStdString(), isTagger);
    std::string offered;
    try {
        requireSoundCaptioner(parrot, "parrot", [] {});
    } catch (const Error& error) {
        offered = error.wanted().at("model");
    }
    QCOMPARE(offered, passes ? "" : smolVlmId);
}

void TestCaptioners::halvesABatchThatRunsOutOfMemory() {
    std::vector images(12, DataFile::onDisk(goldenImages().front()));
    images[1].path += ".gone";
    Parrot parrot("a");
    std::string results(images.size(), '-');
    captionInBatches(
        parrot, images, [](size_t) { return CaptionQuery(); }, {.checkCancelled = [] {}},
        [&](size_t image, const CaptionResult& result) {
            results[image] = results[image] == '-' ? "cE"[result.index()] : '2';
        });
    QCOMPARE(results, "cEcccccccccc");
    QCOMPARE(join(parrot.batches, " "), "1 2 4 2 2 2 1");
}

void TestCaptioners::defaultSuitsTheHardware() {
    const LocalHub hub;
    std::vector<fs::path> encoders;
    const auto defaultFor = [&](bool hasGpu, uint64_t gibibytes) {
        return listCaptionModels({hasGpu, gibibytes << 30U}, encoders).front().source;
    };
    QCOMPARE(defaultFor(true, 11), "Qwen/Qwen3-VL-4B-Instruct");
    QCOMPARE(defaultFor(true, 7), "Qwen/Qwen3-VL-2B-Instruct");
    QCOMPARE(defaultFor(true, 4), smolVlmId);
    const fs::path held = hub.home.write("ComfyUI/models/text_encoders/qwen3vl_4b_int8_convrot.safetensors", "");
    encoders.push_back(held);
    fs::resize_file(held, 5'000'000'000);
    QCOMPARE(defaultFor(true, 23), held.string());
    QCOMPARE(defaultFor(true, 6), "Qwen/Qwen3-VL-2B-Instruct");
    QCOMPARE(defaultFor(false, 64), smolVlmId);
}

void TestCaptioners::downloadsWhatEachModelNeeds() {
    LocalHub hub;
    for (const std::string name : {"smol-vlm", "qwen3-vl", "tagger"}) {
        RepositoryFiles files = filesIn(captionerGolden(name));
        files["onnx/model.onnx"] = "unused";
        hub.publish("org/" + name, files);
        std::string said;
        const StageProgress ignore = [](const std::string&, int64_t, int64_t) {};
        const CaptionerFiles found =
            findCaptionerFiles("org/" + name, [&](const Notice& notice) { said += describe(notice); }, ignore);
        VERIFY_CONTAINS(said, "KiB). Its licence: ");
        QVERIFY(filesIn(found.folder) == filesIn(captionerGolden(name)));
    }
}

void TestCaptioners::refusesOtherModels() {
    const Scratch scratch;
    VERIFY_CONTAINS(errorOf([&] { openCaptioner(scratch / "none"); }), "There is no model at");
    VERIFY_CONTAINS(errorOf([&] { openCaptioner(scratch.path()); }), "has no config.json");
    VERIFY_CONTAINS(errorOf([] { openCaptioner(miniSd()); }), "holds no model that Burnish can caption with");
    scratch.copy(captionerGolden("tagger"), "tagger");
    scratch.write("tagger/selected_tags.csv", "tag_id,name,category\r\n1,\"a,b\",0\r\n");
    VERIFY_CONTAINS(errorOf([&] { openCaptioner(scratch / "tagger"); }), "lists 1 tag, but the tagger knows 23");
}

REGISTER_SUITE(TestCaptioners)
#include "test_captioners.moc"
