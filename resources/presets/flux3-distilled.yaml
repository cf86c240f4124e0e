# The distilled FLUX.3 klein: base's preset, with the adapter and the samples of SimpleTuner's flux3_image-klein example.
model:
  adapters:
    - {path: SimpleTuner/flux-3-klein-image-training-assistant/pytorch_lora_weights.safetensors, during: training}
steps: 1500
batch_size: 1
groups:
  - {name: blocks, method: lora, match: ["transformer.single_transformer_blocks.*", "transformer.mode_blocks.image.*", "transformer.txt_mode_blocks.*"], rank: 32, lr: 1.0e-4}
timesteps: {distribution: logit_normal, shift: auto}
memory: {unload_encoders: true}
validate: {every_steps: 250, draws: 8}
preview: {every_steps: 250, pictures: 2, sampler: euler, steps: 16, guidance: 1}
