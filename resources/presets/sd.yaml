# Stable Diffusion 1.x and 2.x: a LoRA on the UNet's attention.
# The layers and the learning rate are those of diffusers' LoRA examples, and the CFG scale is its pipeline's.
steps: 1000
batch_size: 1
groups:
  - {name: attention, method: lora, match: "unet.*.attn?.to_*", rank: 16, lr: 1.0e-4}
# Samples and validation are sized to stay under a fifth of the run.
preview: {every_steps: 250, pictures: 2, sampler: dpmpp_2m, steps: 15, guidance: 7.5}
validate: {every_steps: 125, draws: 8}
