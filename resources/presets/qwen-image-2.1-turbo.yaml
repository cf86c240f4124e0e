# Qwen-Image 2.1 Turbo: the base model's preset, with the de-distilling adapter that ai-toolkit trains it with.
model:
  adapters:
    - {path: ostris/qwen_image_2_turbo_training_adapter/qwen_image_2_turbo_training_adapter_v1.safetensors, during: training}
resolution: 704
steps: 1500
batch_size: 1
groups:
  - {name: blocks, method: lora, match: "transformer.transformer_blocks.*", rank: 16, lr: 1.5e-4}
timesteps: {distribution: logit_normal, shift: 3}
memory: {unload_encoders: true}
validate: {every_steps: 250, draws: 8}
preview: {every_steps: 250, pictures: 2, sampler: euler, steps: 8, guidance: 1}
