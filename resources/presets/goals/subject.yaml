# One person, animal or thing, from a handful of images: LoRAs on the attention, which ties words to the image.
# Each section overrides the preset of its name. docs/moving-in.md lists the sources.

# Rank 16 on the transformer blocks and the text encoder is OneTrainer's SD 1.5 LoRA preset. The two learning rates are those of
# kohya_ss's SD 1.5 LoRA preset, and Min-SNR at 5 is diffusers' advice.
sd:
  steps: 1200
  groups:
    - {name: attention, method: lora, match: "unet.*.attentions.*", rank: 16, lr: 1.0e-4}
    - {name: text, method: lora, match: "text_encoder.encoder.*", rank: 16, lr: 5.0e-5}
  loss: {min_snr: 5}
  # Scenes that photos of a subject seldom show, so that the samples tell whether it still follows a prompt.
  preview: &samples
    pictures: 1
    scenes: &scenes
      - a photo of [trigger] on a snowy mountain at sunset
      - a watercolour painting of [trigger] in a flower market
      - a photo of [trigger] in a spaceship, neon lights
# OneTrainer's SDXL LoRA preset leaves the text encoders alone, as does diffusers' DreamBooth example, whose learning rate it is.
sdxl:
  steps: 1200
  groups:
    - {name: attention, method: lora, match: "unet.*.attentions.*", rank: 16, lr: 1.0e-4}
  loss: {min_snr: 5}
  preview: *samples
# Any other preset is meant for a subject already.
with CFG: {preview: *samples}
without CFG: {preview: *samples}
# No tool publishes values for the small models, so these are Burnish's own.
ddpm: {}
flux-miniature:
  groups:
    - {name: blocks, method: lora, match: "transformer.*_blocks.*", rank: 16, lr: 3.0e-3}
  preview: {scenes: *scenes}
miniature: &small
  groups:
    - {name: attention, method: lora, match: "unet.*.attn?.to_*", rank: 16, lr: 3.0e-3}
    - {name: text, method: lora, match: "text_encoder.*.self_attn.*", rank: 8, lr: 1.0e-3}
  preview: {scenes: *scenes}
starter: *small
