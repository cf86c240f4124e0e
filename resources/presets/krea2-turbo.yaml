# Krea 2 Turbo: Raw's preset, with the de-distilling adapter that ai-toolkit trains it with.
model:
  adapters:
    - {path: ostris/krea2_turbo_training_adapter/krea2_turbo_training_adapter_v1.safetensors, during: training}
steps: 1500
batch_size: 1
groups:
  - {name: transformer, method: lora, match: "transformer.*", rank: 32, lr: 1.0e-4}
timesteps: {distribution: logit_normal, shift: auto}
memory: {unload_encoders: true}
validate: {every_steps: 250, draws: 8}
preview: {every_steps: 250, pictures: 2, sampler: euler, steps: 8, guidance: 1}
