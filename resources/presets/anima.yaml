# Anima: its model card's advice, which is rank 32 at 2e-5, a frozen text adapter, and at least 30 steps at a CFG scale of 4.
# The layers and the unshifted timesteps are those of sd-scripts.
steps: 2000
batch_size: 1
groups:
  - {name: blocks, method: lora, match: ["transformer.*.attn?.*", "transformer.*.ff.*"], rank: 32, lr: 2.0e-5}
timesteps: {distribution: logit_normal, shift: 1}
memory: {unload_encoders: true}
validate: {every_steps: 250, draws: 8}
preview: {every_steps: 250, pictures: 2, sampler: euler, steps: 30, guidance: 4}
