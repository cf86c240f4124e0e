# Z-Image: a LoRA on the shared blocks, which leaves the refiners alone as OneTrainer's preset does.
# The learning rate and the shift are ai-toolkit's; the samples' steps and CFG scale are those of ComfyUI's template.
steps: 1500
batch_size: 1
groups:
  - {name: blocks, method: lora, match: "transformer.layers.*", rank: 16, lr: 1.0e-4}
timesteps: {distribution: logit_normal, shift: 3}
memory: {unload_encoders: true}
validate: {every_steps: 250, draws: 8}
preview: {every_steps: 250, pictures: 2, sampler: euler, steps: 25, guidance: 4}
