# Anima Turbo: the base model's preset, with the 8 to 12 steps without CFG of its model card. No training adapter is published.
steps: 2000
batch_size: 1
groups:
  - {name: blocks, method: lora, match: ["transformer.*.attn?.*", "transformer.*.ff.*"], rank: 32, lr: 2.0e-5}
timesteps: {distribution: logit_normal, shift: 1}
memory: {unload_encoders: true}
validate: {every_steps: 250, draws: 8}
preview: {every_steps: 250, pictures: 2, sampler: euler, steps: 10, guidance: 1}
