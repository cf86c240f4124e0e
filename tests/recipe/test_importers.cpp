#include "recipe/importers/config_import.h"
#include "recipe/recipe_writer.h"
#include "session/setup_queries.h"
#include "support/support.h"

#include <QRandomGenerator>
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
    void leavesOtherFilesAlone();
    void namesWhatItDoesNotConvert_data();
    void namesWhatItDoesNotConvert();
    void readsArgumentsHoweverTheyAreTyped();
    void findsTheDatasetFileBesideOrGiven();
    void datasetFilesGiveTheirImagesAsData();
    void dropSortsConfigsAndDatasetFiles();
    void findsPathsOfAnotherMachine();
    void convertsOrRefusesMutations();
};

namespace {

constexpr const char* aiToolkitJob = R"(job: extension
config:
  name: kites_v1
  process:
    - type: sd_trainer
      trigger_word: zxy
      network: {type: lora, linear: 8, linear_alpha: 4, conv: 16}
      datasets:
        - &first {folder_path: img, control_path: reg, caption_dropout_rate: 0.1, resolution: [512, 768], flip_x: yes}
        - {<<: *first, folder_path: training_concepts, num_repeats: 3}
      train: {batch_size: 2, gradient_accumulation_steps: 3, steps: 900, optimizer: adamw8bit, lr: 2e-4, dtype: bfloat16,
              timestep_type: shift, max_denoising_steps: 800, ema_config: {use_ema: true, ema_decay: 0.99}, do_cfg: true}
      model: {name_or_path: black-forest-labs/FLUX.1-Kontext-dev, arch: flux_kontext, assistant_lora_path: some/helper}
      save: {save_every: 300}
      sample: {width: 640, seed: 42, walk_seed: true, guidance_scale: 4, prompts: ['[trigger] in [name]', 'b --w 320']}
)";
constexpr const char* musubiDatasets =
    "[general]\nresolution = [768, 768]\nenable_bucket = true\nbatch_size = 2\nnum_repeats = 2\n"
    "[[datasets]]\nimage_directory = 'img'\ncontrol_directory = 'reg'\ncache_directory = 'c'\nnum_repeats = 3\n"
    "[[datasets]]\nvideo_directory = 'clips'\n[[datasets]]\nimage_directory = 'reg'\n";
constexpr const char* simpleTunerDatasets = R"([
    {"id": "a", "type": "local", "instance_data_dir": "img", "caption_strategy": "instanceprompt", "repeats": 2,
     "instance_prompt": "zxy", "resolution": 1.05, "resolution_type": "area", "conditioning_data": "b"},
    {"id": "b", "dataset_type": "conditioning", "conditioning_type": "reference_strict", "instance_data_dir": "reg"},
    {"id": "c", "type": "aws", "aws_secret_access_key": "secret"}, {"id": "d", "dataset_type": "text_embeds"}])";
constexpr const char* civitaiJob = R"({"engine": "kohya", "unetLR": 0.0004, "textEncoderLR": 4e-05, "networkDim": 24,
    "networkAlpha": 12, "numRepeats": 6, "resolution": 1024, "targetSteps": 600, "maxTrainEpochs": 12,
    "optimizerType": "Adafactor", "trainBatchSize": 2, "noiseOffset": 0.05})";
constexpr const char* musubiCommand = R"(python zimage_cache_latents.py --dataset_config musubi.toml
accelerate launch --mixed_precision bf16 src\zimage_train_network.py ^
  --dit "C:\my models\z.safetensors" --dataset_config=musubi.toml ^
  --network_module networks.lora_zimage --network_dim 32 --timestep_sampling shift --discrete_flow_shift 2.0
  --optimizer_args "weight_decay=0.1" "betas=0.8,0.9" --base_weights prompts.txt --max_train_epochs 16)";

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
        write("musubi.toml", musubiDatasets);
        write("twice.toml", "[[datasets]]\nimage_directory = 'img'\nresolution = 512\n"
                            "[[datasets]]\nimage_directory = 'img'\nresolution = 768\n");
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

    addRow("noise and norms", "a.toml",
           "network_dim = 8\nmultires_noise_iterations = 6\nip_noise_gamma = 0.1\ndebiased_estimation_loss = true\n"
           "scale_weight_norms = 1.5",
           "loss.multires_iterations=6 loss.multires_discount=0.3 loss.input_perturbation=0.1 loss.debiased=true "
           "optimizer.max_norm=1.5");
    addRow("kohya's defaults for FLUX.1", "a.toml", "network_module = 'networks.lora_flux'\nmin_snr_gamma = 5",
           "model.base=black-forest-labs/FLUX.1-dev model.training_guidance=3.5 timesteps.distribution=uniform "
           "timesteps.shift=3 precision=auto loss.min_snr=0 groups.0.match.1=transformer.single_transformer_blocks.* "
           "groups.1.match.0=text_encoder.*encoder.*");
    addRow(
        "some of FLUX.1's blocks", "a.toml",
        "t5xxl = 'D:\\t5.safetensors'\nnetwork_dim = 8\ntimestep_sampling = 'flux_shift'\nsigmoid_scale = 1.5\n"
        "network_args = ['train_double_block_indices=none', 'train_single_block_indices=7,19-20']",
        R"(model.text_encoder_2=D:\t5.safetensors timesteps.shift=auto timesteps.spread=1.5 groups.0.match.3=absent )"
        "groups.0.match.2=transformer.single_transformer_blocks.20.*");
    addRow("a mean that counts from the noisiest timestep", "a.toml",
           "ae = 'a'\nlearning_rate = 1e-5\nweighting_scheme = 'logit_normal'\nlogit_mean = 0.5",
           "timesteps.distribution=logit_normal timesteps.mean=-0.5 groups.0.method=full groups.1=absent");
    addRow("the GUI's Anima", "a.json", R"({"LoRA_type": "Anima", "anima_checkbox": true, "unet_lr": 1e-4,
           "timestep_sampling": "uniform", "anima_timestep_sampling": "shift", "anima_discrete_flow_shift": 2})",
           "timesteps.distribution=logit_normal timesteps.shift=2 groups.0.match.1=transformer.*.ff.* groups.1=absent");
    addRow(
        "musubi-tuner's command", "a.bat", musubiCommand,
        "precision=bf16 resolution=768 batch_size=2 epochs=16 timesteps.shift=2 optimizer.beta2=0.9 groups.0.rank=32 "
        "groups.0.alpha=1 groups.1=absent data.0.repeats=3 data.1.repeats=2 data.2=absent model.adapters.0.strength=1",
        "video_directory = clips: Burnish does not train on videos");
    addRow("one folder at two resolutions", "a.sh",
           "python krea2_train_network.py --dit a --dataset_config twice.toml --max_train_epochs 2",
           "resolution=[512,768] steps=160");
    addRow("musubi-tuner's klein", "a.toml", "dit = 'k.safetensors'\nmodel_version = 'klein-4b'\nnetwork_dim = 4",
           "model.distilled=true groups.0.match.0=transformer.*_blocks.*");
    addRow("SimpleTuner's datasets", "a.json", simpleTunerDatasets,
           "data.0.repeats=3 data.0.caption=zxy data.1=absent resolution=1024", "A `aws` dataset is not fetched");
    addRow("Civitai's SDXL", "a.json", civitaiJob,
           "model.base=stabilityai/stable-diffusion-xl-base-1.0 groups.0.lr=4e-04 groups.0.alpha=12 groups.1.lr=4e-05 "
           "epochs=12 batch_size=2 loss.noise_offset=0.05 optimizer.name=adafactor",
           "- numRepeats = 6: It is a setting of the images");
    addRow("Civitai's FLUX.1", "a.json", R"({"params": {"unetLR": 5e-4, "ecosystem": "flux1", "noiseOffset": 0.1}})",
           "model.base=black-forest-labs/FLUX.1-dev loss.noise_offset=0 model.training_guidance=1 groups.1=absent");
    addRow("a command in a pipeline, without its dataset file", "a.sh",
           "cd x && python flux_train_network.py --network_dim 8 --dataset_config gone.toml --max_train_steps 16 2>&1 "
           "| tee --append log",
           "steps=16 buckets.enabled=true", "- model_prediction_type (its default)");
    addRow("musubi-tuner's Kontext", "a.sh",
           "python flux_kontext_train_network.py --dit a --network_module networks.lora_flux",
           "groups.0.match.0=transformer.*_blocks.*.attn.* groups.0.match.3=absent");
    addRow("ai-toolkit's rising schedule, some layers and a large seed", "a.yaml",
           R"(config: {process: [{type: sd_trainer,
           model: {arch: flux}, network: {linear: 4, network_kwargs: {only_if_contains: [proj_out, single_transformer_blocks.7.]}},
           train: {lr_scheduler: linear}, sample: {seed: 1234567890, prompts: [a]}}]})",
           "schedule.name=constant groups.0.match.0=transformer.*_blocks.*proj_out* "
           "groups.0.match.1=transformer.*single_transformer_blocks.7.*",
           "- train.lr_scheduler = linear: There it rises");
    addRow("ai-toolkit's full fine-tune", "a.yaml",
           "config: {process: [{type: sd_trainer, model: {arch: sdxl}, train: {lr: 0.00001, embedding_lr: 0.0005}}]}",
           "groups.0.lr=1e-05");
    addRow(
        "ai-toolkit's Kontext", "a.yaml", aiToolkitJob,
        "name=kites_v1 groups.0.rank=8 groups.0.alpha=8 groups.0.lr=2e-04 groups.1=absent batch_size=6 steps=300 "
        "save.every_steps=100 resolution=[512,768] data.0.trigger=zxy data.1.flip=true data.1.repeats=3 ema=0.99 "
        "timesteps.distribution=uniform timesteps.shift=auto timesteps.min=200 precision=bf16 optimizer.epsilon=1e-06 "
        "model.adapters.0.path=some/helper/pytorch_lora_weights.safetensors model.adapters.0.during=training "
        "preview.prompts.0.width=640 preview.prompts.1.width=320 preview.prompts.1.seed=43 preview.guidance=4",
        "Not carried over:\n- train.do_cfg = true: Burnish has no such setting.\n\n");
    addRow("ai-toolkit's SDXL, as JSON", "a.json", R"({"config": {"process": [{"type": "diffusion_trainer",
           "network": {"linear": 8, "linear_alpha": 4, "conv": 2}, "model": {"arch": "sdxl"},
           "train": {"train_text_encoder": true, "optimizer": "adafactor", "lr": 0.001}}]}})",
           "groups.0.alpha=4 groups.1.rank=2 groups.1.alpha=2 groups.2.name=text groups.2.lr=0.001 steps=1000");
    addRow("ai-toolkit's De-Turbo", "a.yml", R"(config: {process: [{type: sd_trainer, network: {type: lokr}, model: {
           arch: 'zimage:deturbo', name_or_path: ostris/Z-Image-De-Turbo, extras_name_or_path: Tongyi-MAI/Z-Image-Turbo}}]})",
           "model.base=Tongyi-MAI/Z-Image-Turbo model.transformer=ostris/Z-Image-De-Turbo model.distilled=false "
           "groups.0.method=lokr groups.0.rank=1024 groups.0.match.0=transformer.layers.* timesteps.shift=1");
    addRow("OneTrainer's FLUX.1", "a.json", R"({"training_method": "LORA", "model_type": "FLUX_DEV_1",
           "prior": {"guidance_scale": 2}, "text_encoder_2": {"train": false}, "dynamic_timestep_shifting": true})",
           "model.text_tokens=77 model.training_guidance=2 timesteps.distribution=uniform timesteps.shift=auto "
           "groups.0.match.0=transformer.* groups.1.name=text_encoder groups.2=absent");
    addRow("OneTrainer's Z-Image", "a.json", R"json({"training_method": "LORA", "model_type": "Z_IMAGE",
           "layer_filter": "^(?=.*attention)(?!.*refiner).*", "layer_filter_regex": true,
           "transformer": {"model_name": "https://huggingface.co/a/b/blob/main/c.safetensors"}})json",
           "model.transformer=a/b/c.safetensors groups.0.match.0=transformer.layers.*.attention.* groups.1=absent");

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
    QVERIFY(configFormatOf(request.file) != nullptr);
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
    add("Chroma", "a.toml", "network_module = 'networks.lora_flux'\nmodel_type = 'chroma'", "the model family Chroma");
    add("FLUX.2 dev", "a.toml", "dit = 'a'\nnetwork_module = 'networks.lora_flux_2'", "the model FLUX.2 dev");
    add("another family's model", "a.toml", "ae = 'a'\npretrained_model_name_or_path = 'krea/Krea-2-Raw'",
        "is for FLUX.1, but krea/Krea-2-Raw is Krea 2");
    add("ControlNet", "a.sh", "python flux_train_control_net.py --dataset_config a", "the method ControlNet");
    add("two commands", "a.sh", "python a_train.py --dit=a\npython b_train.py --dit=b", "several training commands");
    add("two commands on a line", "a.sh", "python a_train.py --dit=a && python b_train.py --dit=b",
        "several training commands");
    add("Civitai's of any model", "a.json", R"({"unetLR": 5e-4, "textEncoderLR": 0})", "names no model");
    add("Wan", "a.yaml", "config: {process: [{type: sd_trainer, model: {arch: wan21}}]}", "the model family wan21");
    add("a slider", "a.yaml", "config: {process: [{type: slider}]}", "`slider` job");
    add("only videos", "a.toml", "[[datasets]]\nvideo_directory = 'a'", "does not train on videos");
    add("broken YAML", "a.yaml", "config:\n  process:\n  - type: [", "not valid YAML");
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
    QVERIFY(configFormatOf(request.file) != nullptr);
    const std::string message = errorOf([&] { importConfig(request); });
    VERIFY_CONTAINS(message, request.file);
    VERIFY_CONTAINS(message, errorText);
}

void TestImporters::leavesOtherFilesAlone() {
    const Home home;
    for (const auto& [name, text] :
         std::map<std::string, std::string>{{"meta.json", R"({"a.png": {"caption": "a learning_rate"}})"},
                                            {"captions.json", R"([{"id": 1, "path": "a.png", "prompt": "a dog"}])"},
                                            {"lines.json", "{\"id\": 1, \"path\": \"a.png\"}\n{\"a\": 2}\n"},
                                            {"recipe.yaml", "steps: 3\ndata: [{path: img}]"},
                                            {"broken.yaml", "name: config process\nsteps: ["},
                                            {"a.txt", "a train --at night"}}) {
        const fs::path file = home.write(name, text);
        QVERIFY2(configFormatOf(file) == nullptr, name.c_str());
        VERIFY_CONTAINS(errorOf([&] { importConfig({file}); }), file);
    }
}

void TestImporters::namesWhatItDoesNotConvert_data() {
    for (const char* column : {"file", "config", "settings", "reported"})
        QTest::addColumn<QString>(column);
    addRow("SimpleTuner", "config.json", R"({"--model_family": "flux", "learning_rate": 1})", "");
    addRow("SimpleTuner, as variables", "config.env", "export MODEL_FAMILY=flux", "");
    addRow("diffusion-pipe", "a.toml", "micro_batch_size_per_gpu = 1\ntrain_batch_size = 1", "");
    addRow("ComfyUI", "a.json", R"({"3": {"class_type": "KSampler", "inputs": {"seed": 1}}})", "");
    addRow("Accelerate", "a.yaml", "compute_environment: LOCAL_MACHINE", "");
    addRow("diffusers", "a.sh", "python train_dreambooth.py --pretrained_model_name_or_path a --instance_prompt b", "");
}

void TestImporters::namesWhatItDoesNotConvert() {
    QFETCH(const QString, file);
    QFETCH(const QString, config);
    const Home home;
    const std::string message = errorOf([&] { importConfig(home.request(file.toStdString(), config.toStdString())); });
    VERIFY_CONTAINS(message, QString(QTest::currentDataTag()).section(',', 0, 0));
    VERIFY_CONTAINS(message, "which Burnish does not convert");
}

void TestImporters::readsArgumentsHoweverTheyAreTyped() {
    const Home home;
    const auto importWith = [&](const std::string& arguments) {
        return importConfig(
            home.request("a.json", nlohmann::json{{"learning_rate", 1e-4}, {"optimizer_args", arguments}}.dump()));
    };
    for (const char* typed : {"betas=0.8,0.9 weight_decay=0.2", R"t("betas=(0.8, 0.9)", "weight_decay=0.2",)t",
                              "['betas=[0.8, 0.9]', 'weight_decay=0.2']", "betas = 0.8, 0.9;\nweight_decay = 0.2",
                              "betas=0.8,0.9,weight_decay=0.2", "--optimizer_args “weight_decay=0.2” “betas=(0.8,0.9)”",
                              R"({"weight_decay": 0.2, "betas": [0.8, 0.9]})"}) {
        const OptimizerSettings read = recipeOf(importWith(typed)).optimizer;
        QVERIFY2(read.beta1 == 0.8 && read.beta2 == 0.9 && read.weightDecay == 0.2, typed);
    }
    VERIFY_CONTAINS(importWith(R"("eps=1e-7", "weight_decay=0")").report, "The commas after its values are dropped");
    QVERIFY(importWith("betas=0.8,0.9").report.find("commas") == std::string::npos);
    VERIFY_CONTAINS(errorOf([&] { importWith("weight_decay 0.2"); }), "name=value");
    VERIFY_CONTAINS(errorOf([&] { importWith("weight_decay=0,2"); }), "with a point for decimals");
}

void TestImporters::findsTheDatasetFileBesideOrGiven() {
    const Home home;
    ConfigRequest request = home.request("a.toml", "network_dim = 8\nresolution = 256");
    QVERIFY(recipeOf(importConfig(request)).data.empty());
    const fs::path beside =
        home.write("configs/b.toml", "[[datasets]]\nresolution = 640\n[[datasets.subsets]]\nimage_dir = '.'");
    QCOMPARE(recipeOf(importConfig(request)).data.at(0).path, beside);
    QCOMPARE(recipeOf(importConfig(request)).resolution, 640);
    home.write("configs/c.toml", musubiDatasets); // Which of two is not guessed.
    QVERIFY(recipeOf(importConfig(request)).data.empty());

    request.data = {home / "set.toml"};
    const Recipe recipe = recipeOf(importConfig(request));
    QVERIFY(recipe.data.at(0).path == home / "set.toml" && recipe.resolution == 768 && recipe.captions.shuffle);
}

void TestImporters::datasetFilesGiveTheirImagesAsData() {
    const Home home;
    RecipeDraft draft;
    const std::vector<std::string> notes =
        addImagesAndDatasets(draft, {home / "musubi.toml", home.write("b.json", simpleTunerDatasets),
                                     home / "training_concepts/concepts.json", home / "prompts.txt"});
    std::string found;
    for (const DataSource& source : draft.data())
        found += concat(source.path.filename(), "*", source.repeats, source.references.empty() ? " " : "+ ");
    QCOMPARE(found, "img*3+ reg*2 img*3+ img*3 prompts.txt*1 ");
    QCOMPARE(draft.keys(), std::set<std::string>{"data"});
    VERIFY_CONTAINS(notes.at(0), "`batch_size`, `resolution`");
    QVERIFY(notes.at(1).find("secret") == std::string::npos);
}

void TestImporters::dropSortsConfigsAndDatasetFiles() {
    const Home home;
    const auto drop = [](const std::vector<fs::path>& paths) { return openPaths(paths, [](int64_t, int64_t) {}); };
    const OpenedPaths datasets = drop({home / "musubi.toml"});
    QVERIFY(datasets.recipe.empty() && datasets.data == (std::vector{home / "img", home / "reg"}));
    QCOMPARE(datasets.datasets.at(0).repeats, 3);
    VERIFY_CONTAINS(datasets.report, "Only the images are taken");
    VERIFY_CONTAINS(drop({home.write("job.yaml", aiToolkitJob)}).report, "a config of ai-toolkit");
    const fs::path job = home.write("output/kites/config.yaml",
                                    QString(aiToolkitJob).replace("path: img", "path: /workspace/img").toStdString());
    QCOMPARE(recipeOf(drop({job.parent_path()}).imported.value()).data.at(0).path, home / "img");
    const OpenedPaths both =
        drop({home / "musubi.toml", home.write("a.toml", "dit = 'a'\nmodel_version = 'klein-4b'")});
    QCOMPARE(recipeOf(both.imported.value()).resolution, 768);
    VERIFY_CONTAINS(errorOf([&] { drop({home.write("a.json", R"({"model_family": "flux"})")}); }), "SimpleTuner");
}

void TestImporters::findsPathsOfAnotherMachine() {
    const Home home;
    const Recipe recipe = recipeOf(importConfig(home.request(
        "a.toml", "network_dim = 4\npretrained_model_name_or_path = 'C:/base.ckpt'\ntrain_data_dir = 'C:/kites/img'")));
    QCOMPARE(recipe.model.base, "C:/base.ckpt");
    QCOMPARE(recipe.data.at(0).path, home / "img");
}

// Seeded. Whatever a file holds, it gives a recipe that can be read, or an error about bad input.
void TestImporters::convertsOrRefusesMutations() {
    const Home home;
    QRandomGenerator random(36);
    const auto below = [&](size_t limit) { return static_cast<size_t>(random.bounded(static_cast<int>(limit))); };
    constexpr std::array pieces{"", "-", "0", "9999999", "1e300", "=", ",", "[", "'", "\"", "\n", " --", "*", "\x1b"};
    for (const auto& [name, original] : std::map<std::string, std::string>{{"a.yaml", aiToolkitJob},
                                                                           {"a.toml", musubiDatasets},
                                                                           {"a.json", simpleTunerDatasets},
                                                                           {"b.json", civitaiJob},
                                                                           {"a.bat", musubiCommand}}) {
        int converted = 0;
        for (int round = 0; round < 40; ++round) {
            std::string text = original;
            const size_t place = below(text.size());
            const size_t length = below(4);
            text.replace(place, length, pieces.at(below(pieces.size())));
            try {
                const ImportedConfig imported = importConfig(home.request(name, text));
                QVERIFY2(errorOf([&] { requireTrainable(recipeOf(imported)); }) == "no error", text.c_str());
                QVERIFY2(imported.report.find('\x1b') == std::string::npos, text.c_str());
                ++converted;
            } catch (const Error& error) {
                QVERIFY2(error.isBadInput() && !error.remedy().empty(), text.c_str());
            }
        }
        QVERIFY2(converted > 5 && converted < 40, name.c_str());
    }
}

REGISTER_SUITE(TestImporters)
#include "test_importers.moc"
