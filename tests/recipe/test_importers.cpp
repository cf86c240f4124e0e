#include "recipe/importers/config_import.h"
#include "recipe/recipe_writer.h"
#include "support/support.h"

#include <nlohmann/json.hpp>

using namespace burnish;
using namespace burnish::testing;

class TestImporters : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void convertsAndReports_data();
    void convertsAndReports();
    void accountsForEveryKey();
    void takesTheModelAndImagesGiven();
    void tellsSdxlByTheModelAndNotItsName();
    void foldersAndCaptionsKeepTheirMeaning();
    void saysWhatTheImagesLeaveOpen();
    void refuses_data();
    void refuses();
    void leavesDatasetsAlone();
};

namespace {

// The files that the configs name, of which one epoch has 40 images.
class Home : public Scratch {
public:
    Home() {
        for (const char* image : {"img/10_sks dog/a.png", "reg/1_dog/a.png"})
            write(image, "");
        write("prompts.txt", "# A comment\na dog --n blurry --w 768 --h 515 --s 28 --d 3\na cat --d 0 --s 30\n");
        write("set.toml", "[general]\nshuffle_caption = true\ncolor_aug = true\n"
                          "[[datasets]]\nresolution = [768, 768]\nbatch_size = 4\n"
                          "[[datasets.subsets]]\nimage_dir = 'img'\nkeep_tokens = 2\n"
                          "[[datasets.subsets]]\nimage_dir = 'reg'\nis_reg = true\nkeep_tokens = 1\n");
        write("sizes.toml", "[general]\nresolution = 512\nenable_bucket = true\nbucket_no_upscale = true\n"
                            "[[datasets]]\n[[datasets.subsets]]\nimage_dir = 'img'\ncaption_tag_dropout_rate = 0.1\n"
                            "[[datasets]]\nresolution = 768\n[[datasets.subsets]]\nimage_dir = 'img'\n");
        write("training_concepts/concepts.json", R"([{"path": "reg", "enabled": false},
            {"path": "img", "balancing": 2.5, "image": {"enable_random_flip": true, "enable_random_hue": true},
             "text": {"enable_tag_shuffling": true}}])");
    }

    ConfigRequest request(const std::string& name, const std::string& text) const {
        return {.file = write("configs/" + name, text), .countItems = [](const auto&) { return 40; }};
    }
};

Recipe recipeOf(const ImportedConfig& imported) {
    RecipeDraft draft;
    draft.addText(imported.yaml, "The recipe");
    return draft.resolve("sd");
}

// As in "groups.0.rank=4".
std::string settingOf(const Recipe& recipe, const std::string& key) {
    const auto value = toJson(recipe).value(nlohmann::ordered_json::json_pointer("/" + join(split(key, '.'), "/")),
                                            nlohmann::ordered_json("absent"));
    if (value.is_number())
        return concat(key, "=", value.get<double>());
    return concat(key, "=", value.is_string() ? value.get<std::string>() : value.dump());
}

void addRow(const char* title, const char* file, const char* config, const char* settings, const char* reported = "") {
    QTest::newRow(title) << QString(file) << QString(config) << QString(settings) << QString(reported);
}

} // namespace

void TestImporters::convertsAndReports_data() {
    for (const char* column : {"file", "config", "settings", "reported"})
        QTest::addColumn<QString>(column);

    addRow("kohya's defaults", "a.toml", "network_module = 'networks.lora'",
           "steps=1600 precision=fp32 buckets.enabled=false schedule.name=constant schedule.warmup=0 "
           "optimizer.name=adamw groups.0.rank=4 groups.0.alpha=1 groups.0.lr=2e-06 "
           "groups.0.match.0=unet.*.attentions.* groups.1.name=text",
           "names no model");
    addRow("sections, and a list of arguments", "a.toml",
           "[net]\nnetwork_module = 'networks.lora'\nnetwork_dim = 32\nnetwork_alpha = 0\nunet_lr = 1e-4\n"
           "network_args = ['conv_dim=8', 'loraplus_lr_ratio=16', 'block_dims=2,4']\nnetwork_train_unet_only = true\n"
           "[run]\ntrain_batch_size = 2\ngradient_accumulation_steps = 2\nmax_train_epochs = 10\nmax_train_steps = 5\n"
           "train_data_dir = 'D:\\work\\img'\nlr_scheduler = 'cosine_with_restarts'\nlr_warmup_steps = 0.1",
           "groups.0.alpha=32 groups.0.lora_plus=16 groups.1.name=convolutions groups.1.rank=8 groups.1.alpha=1 "
           "groups.2=absent batch_size=4 epochs=10 schedule.cycles=1 schedule.warmup=10",
           "- network_args.block_dims = 2,4: All blocks");
    addRow("a dataset TOML", "a.toml", "dataset_config = 'set.toml'\nresolution = 512\nmax_train_steps = 100",
           "resolution=768 batch_size=2 steps=100 captions.shuffle=true captions.keep_tags=2 groups.1.method=full",
           "subsets.1.keep_tokens = 1: A recipe has one value");
    addRow("datasets at two resolutions", "a.toml",
           "dataset_config = 'sizes.toml'\nresolution = 256\nmax_train_epochs = 5\nsave_every_n_epochs = 4",
           "resolution=[512,768] buckets.upscale=false captions.tag_dropout=0.1 steps=200 save.every_epochs=2",
           "- max_train_epochs = 5: It is 200 steps");
    addRow("regularisation images", "a.toml", "train_data_dir = 'img'\nreg_data_dir = 'reg'\nprior_loss_weight = 0.5",
           "data.0.prior=false data.1.prior=true prior.weight=0.5 batch_size=1 steps=800", "half as many steps");
    addRow("counts of steps beside regularisation images", "a.toml",
           "train_data_dir = 'img'\nreg_data_dir = 'reg'\nlr_scheduler = 'cosine'\nlr_warmup_steps = 400\n"
           "save_every_n_steps = 201\nstop_text_encoder_training = 100",
           "steps=800 schedule.warmup=200 save.every_steps=101 groups.1.until_step=50",
           "- lr_warmup_steps = 400: It is 200");
    addRow("no regularisation images", "a.toml", "train_data_dir = 'img'\nreg_data_dir = 'training_concepts'",
           "steps=1600 data.1=absent", "there is no prior preservation");
    addRow("a rate for each text encoder", "a.toml", "network_dim = 8\ntext_encoder_lr = [5e-5, 1e-6]",
           "groups.1.lr=5e-05", "use the first learning rate");
    addRow("a full fine-tune of SDXL", "a.toml",
           "learning_rate = 1e-5\ntrain_text_encoder = true\nlearning_rate_te1 = 0\nlearning_rate_te2 = 1e-6",
           "groups.0.lr=1e-05 groups.1.match.0=text_encoder_2.* groups.1.lr=1e-06 groups.2=absent", "xl-base");
    addRow("Adafactor's own rate", "a.toml", "network_dim = 8\noptimizer_type = 'Adafactor'\nlearning_rate = 1.0",
           "optimizer.weight_decay=0 groups.0.lr=1e-04", "- optimizer_args.relative_step");
    addRow("prompts", "a.toml", "learning_rate = 1e-5\nsample_prompts = 'prompts.txt'\nsample_sampler = 'k_euler_a'",
           "preview.prompts.0.negative=blurry preview.prompts.0.width=768 preview.prompts.0.height=512 "
           "preview.prompts.0.seed=3 preview.prompts.1.width=absent preview.negative= preview.size=auto "
           "preview.steps=28 preview.sampler=euler_a preview.prompts.2=absent",
           "- sample_prompts.1.diffusion_steps = 30");

    addRow("the GUI's spellings", "a.json", R"({"LoRA_type": "Standard", "conv_dim": 8, "network_dim": "16",
           "unet_lr": "0.0001", "text_encoder_lr": 0, "epoch": 3.0, "max_train_steps": "", "seed": 0,
           "noise_offset": 0.1, "noise_offset_type": "Multires", "max_resolution": "512,650",
           "additional_parameters": "--max_grad_norm=0 --optimizer_args \"betas=0.8, 0.9\""})",
           "groups.0.rank=16 groups.1=absent epochs=3 seed=1 loss.noise_offset=0 resolution=576 optimizer.clip=0 "
           "optimizer.beta2=0.9",
           "- max_resolution = 512,650");
    addRow("a whole LoKr under D-Adaptation", "a.json", R"({"LoRA_type": "LyCORIS/LoKr", "network_dim": 100000,
           "factor": 6, "dora_wd": true, "optimizer": "DAdaptAdam", "unet_lr": 1, "text_encoder_lr": 0.5})",
           "groups.0.method=lokr groups.0.rank=1024 groups.0.alpha=auto groups.0.factor=6 groups.1.lr=1 "
           "optimizer.name=prodigy optimizer.bias_correction=false",
           "- dora_wd = true");
    addRow("DoRA", "a.json", R"({"LoRA_type": "LyCORIS/LoCon", "dora_wd": true, "LyCORIS_preset": "attn-mlp",
           "network_dropout": 0.1, "max_train_steps": 200, "lr_scheduler": "linear", "lr_warmup": 5})",
           "groups.0.method=dora groups.0.match.1=absent schedule.warmup=10");
    addRow("textual inversion", "a.json", R"({"token_string": "zxy", "init_word": "dog", "num_vectors_per_token": 2,
           "template": "object template", "train_data_dir": "img"})",
           "groups.0.method=embedding groups.0.starts_as=dog groups.0.vectors=2 data.0.trigger=zxy", "- template");

    addRow("OneTrainer's defaults, with a concept file", "a.json", R"({"training_method": "LORA"})",
           "epochs=100 precision=fp16 schedule.warmup=200 groups.0.match.0=unet.* groups.0.alpha=1 groups.0.lr=3e-06 "
           "groups.1.until_step=1200 data.0.repeats=3 data.0.flip=true data.0.random_crop=true data.1=absent "
           "captions.keep_tags=1",
           "- concepts.1.image.enable_random_hue = true");
    addRow("OneTrainer's tag dropout and samples", "a.json", R"({"training_method": "LORA",
           "concepts": [{"path": "img", "text": {"tag_dropout_enable": true, "tag_dropout_probability": 0.2}}],
           "samples": [{"prompt": "dog", "width": 640, "height": 384, "seed": 42, "negative_prompt": "cat"}]})",
           "captions.tag_dropout=0.2 captions.keep_tags=1 captions.shuffle=false preview.prompts.0.height=384 "
           "preview.prompts.0.seed=42 preview.prompts.0.negative=cat",
           "Each tag is dropped on its own");
    addRow("OneTrainer, with all inside", "a.json", R"({"training_method": "LORA", "peft_type": "LOHA",
           "model_type": "STABLE_DIFFUSION_XL_10_BASE", "layer_filter": "attn1, ff", "text_encoder": {"train": false},
           "concepts": [{"path": "img"}], "samples": [{"prompt": "dog", "noise_scheduler": "DPMPP_KARRAS"}],
           "additional_embeddings": [{"placeholder": "zxy"}], "masked_training": true, "resolution": "768,1024",
           "batch_size": 2, "gradient_accumulation_steps": 2, "learning_rate": 1e-4, "learning_rate_scaler": "BOTH",
           "optimizer": {"optimizer": "LION"}, "clip_grad_norm": null, "max_noising_strength": 0.8,
           "timestep_distribution": "LOGIT_NORMAL", "loss_weight_fn": "MIN_SNR_GAMMA"})",
           "groups.0.method=loha groups.0.match.1=unet.*ff* groups.0.lr=2e-04 groups.1.name=text_encoder_2 "
           "groups.2.token=zxy data.0.masks=files resolution=[768,1024] steps=1000 batch_size=4 schedule.warmup=100 "
           "optimizer.beta2=0.99 optimizer.clip=0 timesteps.max=800 timesteps.distribution=logit_normal "
           "loss.min_snr=5 preview.prompts.0=dog preview.sampler=dpmpp_2m_karras",
           "- unmasked_probability (its default)");
}

void TestImporters::convertsAndReports() {
    QFETCH(const QString, file);
    QFETCH(const QString, config);
    QFETCH(const QString, settings);
    QFETCH(const QString, reported);
    const Home home;
    home.write("configs/img/a.png", "");
    const ConfigRequest request = home.request(file.toStdString(), config.toStdString());
    QVERIFY(isTrainingConfig(request.file));
    const ImportedConfig imported = importConfig(request);
    const Recipe recipe = recipeOf(imported);
    for (const std::string& expected : split(settings.toStdString(), ' '))
        QCOMPARE(settingOf(recipe, expected.substr(0, expected.find('='))), expected);
    VERIFY_CONTAINS(imported.report, reported);
}

void TestImporters::accountsForEveryKey() {
    const Home home;
    const ImportedConfig imported =
        importConfig(home.request("a.toml", "network_dim = 8\nresolution = '512,768'\nnew_idea = \"a\\nseed: 9\"\n"
                                            "color_aug = false\nhuggingface_token = 'hf_secret'"));
    VERIFY_CONTAINS(imported.report, "Changed:\n- resolution = 512,768");
    VERIFY_CONTAINS(imported.report, "Not carried over:\n- new_idea = a, seed: 9");
    VERIFY_CONTAINS(imported.report, "Carried over: network_dim.");
    VERIFY_CONTAINS(imported.report, "runs: color_aug, huggingface_token.");
    VERIFY_CONTAINS(imported.yaml, "\n# - new_idea");
    QVERIFY(imported.yaml.find("hf_secret") == std::string::npos);
}

void TestImporters::tellsSdxlByTheModelAndNotItsName() {
    const Home home;
    const auto clipSkipOf = [&](const char* model, const std::string& found, const char* more = "") {
        ConfigRequest request = home.request(
            "a.toml", concat("network_dim = 8\nclip_skip = 3\npretrained_model_name_or_path = '", model, "'\n", more));
        request.familyIdOf = [=](const std::string&) { return found; };
        return settingOf(recipeOf(importConfig(request)), "model.clip_skip");
    };
    QCOMPARE(clipSkipOf("pixl.safetensors", "sd1", "resolution = 1024"), "model.clip_skip=3");
    QCOMPARE(clipSkipOf("pony.safetensors", "sdxl"), "model.clip_skip=auto");
    QCOMPARE(clipSkipOf("runwayml/stable-diffusion-v1-5", autoFamily), "model.clip_skip=3");
    QCOMPARE(clipSkipOf("pixl.safetensors", autoFamily, "sdxl = false"), "model.clip_skip=3");
    VERIFY_CONTAINS(errorOf([&] { clipSkipOf("pixl.safetensors", autoFamily); }),
                    "does not say whether it is for SDXL");
}

void TestImporters::foldersAndCaptionsKeepTheirMeaning() {
    const Home home;
    const auto dataOf = [&](const char* file, const char* config) {
        return recipeOf(importConfig(home.request(file, config))).data;
    };
    home.write("img/unsorted/a.png", "");
    QVERIFY(dataOf("a.toml",
                   "train_data_dir = 'img'\nenable_wildcard = true\nkeep_tokens_separator = '##'\n"
                   "secondary_separator = '+'") == (std::vector<DataSource>{{.path = home / "img/10_sks dog",
                                                                             .captionLines = CaptionLines::Alternatives,
                                                                             .keepSeparator = "##",
                                                                             .secondarySeparator = "+",
                                                                             .subfolders = false}}));
    const std::vector<DataSource> concepts = dataOf("a.json", R"({"training_method": "LORA",
        "concepts": [{"path": "img"}, {"path": "reg", "include_subdirectories": true}]})");
    QVERIFY(!concepts.at(0).subfolders && concepts.at(1).subfolders);
    QCOMPARE(concepts[0].captionLines, CaptionLines::Alternatives);
}

void TestImporters::takesTheModelAndImagesGiven() {
    const Home home;
    ConfigRequest request = home.request(
        "a.toml",
        "pretrained_model_name_or_path = 'C:/gone.ckpt'\ntrain_data_dir = 'C:/gone'\nflip_aug = true\nnetwork_dim = 4");
    VERIFY_CONTAINS(importConfig(request).report, "`C:/gone` (train_data_dir) is not on this machine");

    request.model = "starter";
    request.data = {home / "img"};
    request.assignments = {"epochs=2", "groups.text.lr=1e-7"};
    const ImportedConfig imported = importConfig(request);
    const Recipe recipe = recipeOf(imported);
    QCOMPARE(recipe.model.base, "starter");
    QVERIFY((recipe.data == std::vector<DataSource>{{.path = home / "img", .flip = true}}));
    QCOMPARE(recipe.epochs, 2);
    QCOMPARE(recipe.groups.at(1).learningRate, 1e-7);
    QVERIFY(imported.report.find("To do") == std::string::npos);
}

void TestImporters::saysWhatTheImagesLeaveOpen() {
    const Home home;
    const ImportedConfig imported = importConfig(home.request(
        "a.json", R"({"LoRA_type": "Standard", "lr_scheduler": "cosine", "lr_warmup": 10, "flip_aug": true})"));
    VERIFY_CONTAINS(imported.report, "- lr_warmup = 10: Without the images");
    VERIFY_CONTAINS(imported.report, "- flip_aug = true: It is a setting of the images");
}

void TestImporters::refuses_data() {
    for (const char* column : {"file", "config", "errorText"})
        QTest::addColumn<QString>(column);
    const auto add = [](const char* title, const char* file, const QString& config, const char* errorText) {
        QTest::newRow(title) << QString(file) << config << QString(errorText);
    };
    add("FLUX", "a.toml", "network_module = 'networks.lora_flux'", "the model family FLUX.1, which Burnish lacks");
    add("SD3", "a.json", R"({"learning_rate": 1, "sd3_checkbox": true})", "Stable Diffusion 3");
    add("iA3", "a.json", R"({"LoRA_type": "LyCORIS/iA3"})", "the method LyCORIS/iA3");
    add("GLoRA", "a.toml", "network_module = 'lycoris.kohya'\nnetwork_args = ['algo=glora']", "the method glora");
    add("inpainting", "a.json", R"({"training_method": "LORA", "model_type": "STABLE_DIFFUSION_15_INPAINTING"})",
        "inpainting models");
    add("the VAE", "a.json", R"({"training_method": "FINE_TUNE_VAE"})", "FINE_TUNE_VAE");
    add("a decimal comma", "a.json", R"({"learning_rate": "0,001"})", "`learning_rate`: the value cannot be `0,001`");
    add("out of range", "a.toml", "network_dim = 4\nnoise_offset = 7", "`noise_offset`: `loss.noise_offset` cannot");
    add("nothing trained", "a.toml", "learning_rate = 0", "trains nothing");
    add("no token", "a.json", R"({"learning_rate": 0.1, "token_string": ""})", "has no `token`");
    add("broken TOML", "a.toml", "seed = 1\ntrain_data_dir = \"C:\\img\"", "line 2: this is not valid TOML");
    add("broken JSON", "a.json", "{\"learning_rate\": 1,\n", "line 2");
    add("too long a key", "a.toml", QString("a.").repeated(200'000) + "learning_rate = 1", "limit of 1,000 dots");
    add("too deep", "a.json", "{\"learning_rate\": " + QString(5000, '['), "limit of 64 levels");
}

void TestImporters::refuses() {
    QFETCH(const QString, file);
    QFETCH(const QString, config);
    QFETCH(const QString, errorText);
    const Home home;
    const ConfigRequest request = home.request(file.toStdString(), config.toStdString());
    QVERIFY(isTrainingConfig(request.file));
    const std::string message = errorOf([&] { importConfig(request); });
    VERIFY_CONTAINS(message, request.file);
    VERIFY_CONTAINS(message, errorText);
}

void TestImporters::leavesDatasetsAlone() {
    const Home home;
    QVERIFY(!isTrainingConfig(home / "set.toml"));
    QVERIFY(!isTrainingConfig(home.write("meta.json", R"({"a.png": {"caption": "a learning_rate"}})")));
    QVERIFY(!isTrainingConfig(home.write("captions.json", R"([{"file_name": "a.png", "text": "a dog"}])")));
    QVERIFY(!isTrainingConfig(home.write("lines.json", "{\"a\": 1}\n{\"a\": 2}\n")));
    VERIFY_CONTAINS(errorOf([&] { importConfig({home / "set.toml"}); }), "given as --data");
}

REGISTER_SUITE(TestImporters)
#include "test_importers.moc"
