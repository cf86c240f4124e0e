#include "recipe/importers/kohya.h"

namespace burnish {

// Civitai's trainer runs kohya's scripts or ai-toolkit, and shows a part of their settings under names of its own.
void convertCivitai(Conversion& conversion) {
    ForeignSettings& foreign = conversion.foreign;
    foreign.addAll("", readFlatSettings(foreign.file()));
    foreign.renameAll(
        "params.> unetLR>unet_lr lr>unet_lr textEncoderLR>text_encoder_lr textEncoderLr>text_encoder_lr "
        "clipSkip>clip_skip keepTokens>keep_tokens networkDim>network_dim networkAlpha>network_alpha "
        "numRepeats>repeats_of_each_image lrScheduler>lr_scheduler lrSchedulerNumCycles>lr_scheduler_num_cycles "
        "minSnrGamma>min_snr_gamma noiseOffset>noise_offset enableBucket>enable_bucket optimizerType>optimizer_type "
        "optimizerArgs>optimizer_args maxTrainEpochs>max_train_epochs epochs>max_train_epochs steps>max_train_steps "
        "targetSteps>max_train_steps shuffleCaption>shuffle_caption shuffleTokens>shuffle_caption "
        "trainBatchSize>train_batch_size batchSize>train_batch_size flipAugmentation>flip_aug "
        "triggerWord>caption_prefix samplePrompts>sample_prompt_lines baseModelType>family ecosystem>family");
    if (const std::string type = foreign.text("loraType", "lora"); asciiLower(type) != "lora")
        throw foreign.unsupported(concat("the method ", type), supportedMethodsRemedy);
    if (!foreign.isOn("text_encoder_lr") || !foreign.flag("trainTextEncoder", true))
        foreign.assume("network_train_unet_only", "true");
    if (!foreign.has("family") && !conversion.familyIdOf("") && !foreign.isOn("text_encoder_lr"))
        throw badInput(
            concat(foreign.file(), " names no model, and its settings would suit Stable Diffusion and FLUX.1 alike."),
            "Give the model with --model, or drop it together with that file.");
    foreign.assumeDefaults({{"network_module", "networks.lora"},
                            {"unet_lr", "5e-4"},
                            {"mixed_precision", "auto"},
                            {"enable_bucket", "true"},
                            {"max_bucket_reso", "2048"},
                            {"guidance_scale", "1"},
                            {"model_prediction_type", "raw"},
                            {"timestep_sampling", "sigmoid"},
                            {"optimizer_args.relative_step", "false"},
                            {"optimizer_args.scale_parameter", "false"}});
    foreign.ignore("engine type mediaType staging highPriority");
    importKohyaSettings(conversion);
}

} // namespace burnish
