# A look that many images share: an adapter on all of the UNet, whose convolutions carry texture. The text encoder
# stays as it is. Each section overrides the preset of its name. docs/moving-in.md lists the sources.

# The layers are those of kohya_ss's LoCon preset. Rank 32 is the commonest among its adapter presets, and 1e-4 the
# commonest fixed rate, which diffusers' LoRA examples take for both families.
sd: &large
  steps: 2000
  captions: {dropout: 0.1}
  groups:
    - {name: unet, method: lora, match: "unet.*", rank: 32, lr: 1.0e-4}
  loss: {min_snr: 5}
  # Unlike subjects, so that the samples tell whether the look carries over to new ones.
  preview: &samples
    pictures: 1
    scenes: &scenes
      - a lighthouse on a cliff in a storm
      - an old man reading in a crowded tram
      - a robot and a fox sharing a bowl of fruit
sdxl: *large
# Rank 32 at 1e-4 is musubi-tuner's FLUX.2 example.
flux1: &flux
  steps: 2000
  groups:
    - {name: blocks, method: lora, match: "transformer.*_blocks.*", rank: 32, lr: 1.0e-4}
  preview: *samples
flux2: *flux
flux-distilled: *flux
# Rank 32 is ai-toolkit's default for Z-Image.
z-image: &z-image
  steps: 2000
  groups:
    - {name: blocks, method: lora, match: "transformer.layers.*", rank: 32, lr: 1.0e-4}
  preview: *samples
z-image-turbo: *z-image
# Any other preset keeps its LoRA.
with CFG: &other {steps: 2000, preview: *samples}
without CFG: *other
# No tool publishes values for the small models, so these are Burnish's own.
ddpm:
  groups:
    - {name: unet, method: lora, match: "unet.*", rank: 8, lr: 5.0e-4}
flux-miniature:
  groups:
    - {name: blocks, method: lora, match: "transformer.*_blocks.*", rank: 8, lr: 2.0e-3}
  preview: {scenes: *scenes}
miniature: &small
  captions: {dropout: 0.1}
  groups:
    - {name: unet, method: lora, match: "unet.*", rank: 8, lr: 2.0e-3}
  preview: {scenes: *scenes}
starter: *small
