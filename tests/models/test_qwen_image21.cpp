#include "data/image_file.h"
#include "data/references.h"
#include "formats/tensor_file.h"
#include "session/dataset_preview.h"
#include "support/edit_run.h"
#include "support/exchange.h"
#include "support/resized_model.h"

using namespace burnish;
using namespace burnish::testing;

// What only Qwen-Image 2.1 has. test_flow_models has its numbers.
class TestQwenImage21 : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void trainsOnTransparency();
    void hiddenColoursReachNoModel();
    void referencesReachTheTextEncoderOnEveryPath();
    void editResumesExactlyFromAColdCache();
    void findsComfyUisFiles();
    void turboHasItsOwnSigmas();
    void presetHasTheHelperAdapter();
};

namespace {

std::string qwen21() {
    return concat("model=", tinyModel("tiny-qwen21"));
}

// Red on the left. The right half is transparent, and hides this colour.
Image cutOut(uint8_t hidden) {
    Image image{{64, 64}};
    for (int64_t pixel = 0; pixel < image.size.area(); ++pixel) {
        const bool isSeen = pixel % 64 < 32;
        image.rgba.insert(image.rgba.end(), {isSeen ? uint8_t{200} : hidden, 0, 0, isSeen ? uint8_t{255} : uint8_t{0}});
    }
    return image;
}

struct OneImageRun : TinyRun {
    OneImageRun(const Image& image, const Settings& settings) : TinyRun(settings) {
        scratch.write("images/a.txt", "a flag");
        request.draft.addData({scratch.write("images/a.png", encodePng(image)).parent_path()});
        for (const char* setting : {"steps=1", "batch_size=1", "validate.every_steps=0"})
            request.draft.addAssignment(setting);
    }

    std::string losses() {
        const std::string problem = train();
        return problem.empty() ? lossesOf(folder) : throw std::runtime_error(problem);
    }
};

Image onWhiteOnly(const Image& image) {
    const Scratch scratch;
    const Image read = readImage(scratch.write("a.png", encodePng(image))).image;
    return {read.size, read.rgb};
}

} // namespace

void TestQwenImage21::trainsOnTransparency() {
    OneImageRun transparent(cutOut(0), {qwen21()});
    const std::string opaque = OneImageRun(onWhiteOnly(cutOut(0)), {qwen21()}).losses();
    QVERIFY(transparent.losses() != opaque);
    QCOMPARE(readImage(transparent.folder.target(0)).image.rgba.back(), 0);
    QCOMPARE(std::ssize(readImage(transparent.folder.sample(1, 0)).image.rgba), 4 * 32 * 32);

    const fs::path dump = transparent.scratch / "dump";
    const ResolvedRecipe resolved = resolveWithTokenizer(transparent.request.draft);
    scanAndDump(resolved.recipe, dump, [](int64_t, int64_t) {}, resolved.transparency);
    QVERIFY(readImage(dump / "a.png.png").image == readImage(transparent.folder.target(0)).image);
    QCOMPARE(sideBySide(std::array{onWhiteOnly(cutOut(0)), readImage(dump / "a.png.png").image}, 32).rgba.back(), 0);

    OneImageRun masked(cutOut(0), {qwen21(), "loss.unmasked=1"}); // There, alpha means what to learn.
    masked.request.draft.addAssignment("data.0.masks=alpha");
    QCOMPARE(masked.losses(), opaque);

    const std::string krea2 = concat("model=", tinyModel("tiny-krea2"));
    OneImageRun flattened(cutOut(0), {krea2});
    QCOMPARE(flattened.losses(), OneImageRun(onWhiteOnly(cutOut(0)), {krea2}).losses());
    QVERIFY(readImage(flattened.folder.target(0)).image.rgba.empty());
}

void TestQwenImage21::hiddenColoursReachNoModel() {
    QCOMPARE(OneImageRun(cutOut(255), {qwen21()}).losses(), OneImageRun(cutOut(0), {qwen21()}).losses());
}

// A cached text, and one that is encoded in the step. Before its first update, a LoRA changes nothing.
void TestQwenImage21::referencesReachTheTextEncoderOnEveryPath() {
    const auto firstStep = [](const char* match) {
        EditRun run({qwen21(), "steps=1", concat("groups=[{name: a, match: ", match, ", rank: 2}]")});
        const std::string problem = run.train();
        if (!problem.empty())
            throw std::runtime_error(problem);
        return std::tuple(readMetrics(run.folder.metrics()).front().loss,
                          run.all<RunStarted>().at(0).firstValLoss.value(), contentOf(run.folder.sample(0, 0)));
    };
    // The vision tower gets a gradient only from references.
    QVERIFY(firstStep("'transformer.*_blocks.*'") == firstStep("'text_encoder.model.visual.blocks.*'"));
}

void TestQwenImage21::editResumesExactlyFromAColdCache() {
    const TinyRun::Settings settings{qwen21(), "captions.dropout=0.3", "memory.unload_encoders=true"};
    EditRun straight(settings);
    QCOMPARE(straight.train(), "");
    const OwnCache cold;
    EditRun interrupted(settings);
    QCOMPARE(interrupted.train(2), "");
    QCOMPARE(interrupted.resume(), "");
    QVERIFY(interrupted.stateAt(4) == straight.stateAt(4));
    QVERIFY(contentOf(interrupted.folder.editSheet(4, 1)) == contentOf(straight.folder.editSheet(4, 1)));
}

// Each keeps its config, since shapes cannot tell a tiny vision tower's, or a tiny VAE's statistics.
void TestQwenImage21::findsComfyUisFiles() {
    const fs::path base = tinyModel("tiny-qwen21");
    const Scratch comfy;
    const TensorFile whole(
        exported({.source = base, .format = ExportFormat::SingleFile, .out = comfy / "whole.safetensors"}));
    fs::path file;
    for (const auto& [prefix, name] :
         {std::pair{"vae.", "vae/qwen_image_2.1_vae_bf16"},
          {"text_encoders.qwen3vl_8b.transformer.", "text_encoders/qwen3vl_8b_int8_convrot"},
          {"model.diffusion_model.", "diffusion_models/qwen_image_2.1_bf16"}}) {
        file = comfy / concat("models/", name, ".safetensors");
        createFolder(file.parent_path());
        streamSafetensors(file, under(prefix, whole.weights), whole.metadata);
    }
    comfy.copy(base / "processor", "comfy/text_encoders/qwen25_tokenizer");
    QCOMPARE(whole.weights.at("vae.decoder.upsamples.0.upsamples.0.residual.2.weight").shape, (Shape{12, 12, 1, 3, 3}));
    QVERIFY(water({.model = file}).equal(water({.model = base})));
}

void TestQwenImage21::turboHasItsOwnSigmas() {
    const std::string base = tinyModel("tiny-qwen21");
    const Scratch scratch;
    const auto timesWith = [&](const char* name, int64_t steps) {
        const fs::path file =
            exported({.source = base, .format = ExportFormat::Comfy, .out = scratch / name, .overwrite = true});
        std::vector<float> times;
        for (const SamplingStep& step :
             openModel({.base = base, .transformer = file}, at::kMeta)->schedule().plan("euler", steps, {32, 32}).steps)
            times.push_back(static_cast<float>(step.time));
        return times;
    };
    const char* turbo = "qwen_image_2.1_turbo_int8_convrot.safetensors";
    QCOMPARE(timesWith(turbo, 8),
             (std::vector<float>{1000, 978.453F, 954.18F, 926.626F, 895.08F, 845.148F, 704.534F, 414.568F}));
    QCOMPARE(timesWith(turbo, 4), (std::vector<float>{1000, 954.18F, 895.08F, 704.534F}));
    QCOMPARE(timesWith("qwen_image_2.1_bf16.safetensors", 8).back(), 20.0F);
    QCOMPARE(timesWith("qwen_image_2.1_bf16.safetensors", 1), std::vector<float>{1000});
}

void TestQwenImage21::presetHasTheHelperAdapter() {
    const ResizedModel wide("tiny-qwen21", "transformer", {{"num_attention_heads", 33}, {"num_layers", 1}});
    TinyRun run({wide.setting(), "goal=full", "steps=1", "batch_size=1", "resolution=16", "preview.every_steps=0"});
    const Recipe recipe = run.request.draft.resolve(openModel(run.request.draft.model(), at::kMeta)->info().preset);
    VERIFY_CONTAINS(recipe.model.adapters.at(0).path, "Fizgig-Qwen-Image-2.1-Training-Adapter");
    QVERIFY(!recipe.model.adapters.at(0).actsDuring(AdapterUse::Previews));
    run.request.draft.addAssignment("model.adapters=[]");
    QCOMPARE(run.train(), "");
    VERIFY_CONTAINS(run.notices(), "Without one, this model's LoRAs often degrade");
}

REGISTER_SUITE(TestQwenImage21)
#include "test_qwen_image21.moc"
