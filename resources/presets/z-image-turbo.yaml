# Z-Image Turbo: Z-Image's preset, with the de-distilling adapter that ai-toolkit trains it with.
model:
  adapters:
    - {path: ostris/zimage_turbo_training_adapter/zimage_turbo_training_adapter_v2.safetensors, during: training}
steps: 1500
batch_size: 1
groups:
  - {name: blocks, method: lora, match: "transformer.layers.*", rank: 16, lr: 1.0e-4}
timesteps: {distribution: logit_normal, shift: 3}
memory: {unload_encoders: true}
validate: {every_steps: 250, draws: 8}
preview: {every_steps: 250, pictures: 2, sampler: euler, steps: 8, guidance: 1}
