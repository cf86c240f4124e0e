# The weights themselves. Each section overrides the preset of its name. docs/moving-in.md lists the sources.

# The UNet alone at 1e-5, in batches of 4, is diffusers' text-to-image example.
sd:
  steps: 5000
  batch_size: 4
  captions: {dropout: 0.1}
  groups:
    - {name: unet, method: full, match: "unet.*", lr: 1.0e-5}
  loss: {min_snr: 5}
  preview: {every_steps: 500}
# The UNet alone at 3e-6 is OneTrainer's SDXL preset. The batch is that of diffusers' SDXL example, which takes 1e-6.
sdxl:
  steps: 5000
  batch_size: 4
  captions: {dropout: 0.1}
  groups:
    - {name: unet, method: full, match: "unet.*", lr: 3.0e-6}
  loss: {min_snr: 5}
  preview: {every_steps: 500}
# The transformer alone. 1e-5 is DiffSynth-Studio's full training of FLUX.1 dev.
flux1:
  steps: 5000
  batch_size: 4
  groups:
    - {name: transformer, method: full, match: "transformer.*", lr: 1.0e-5}
  preview: {every_steps: 500}
# 1e-6 in batches of 2 is OneTrainer's `flux2 Finetune`. Only klein base uses CFG with an empty caption.
flux2: &klein
  steps: 5000
  batch_size: 2
  captions: {dropout: 0.1}
  groups:
    - {name: transformer, method: full, match: "transformer.*", lr: 1.0e-6}
  preview: {every_steps: 500}
# These take klein base's values, the gentler of the two, since training undoes distillation.
flux-distilled: &distilled
  steps: 5000
  batch_size: 2
  groups:
    - {name: transformer, method: full, match: "transformer.*", lr: 1.0e-6}
  preview: {every_steps: 500}
# Any other preset takes FLUX.2 klein's values, by whether its samples use CFG.
with CFG: *klein
without CFG: *distilled
# FLUX.3 takes them too, but without the references' own layers.
flux3:
  steps: 5000
  batch_size: 2
  captions: {dropout: 0.1}
  groups: &flux3
    - name: transformer
      method: full
      match: ["transformer.*_blocks.[0-9]*", "transformer.*.image", "transformer.*.image.*", "transformer.*.txt.*",
              "transformer.*_embedder", "transformer.*_embedder.*", "transformer.norm_out.*", "transformer.proj_out"]
      lr: 1.0e-6
  preview: {every_steps: 500}
flux3-distilled: {steps: 5000, batch_size: 2, groups: *flux3, preview: {every_steps: 500}}
# The small models are trained whole anyway.
ddpm: {}
flux-miniature: {}
miniature: {}
starter: {}
