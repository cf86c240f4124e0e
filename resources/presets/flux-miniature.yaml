# Flow models of any family that are at most 512 wide: small enough to train whole on a CPU.
steps: 800
batch_size: 8
groups:
  - {name: transformer, method: full, match: "transformer.*", lr: 1.0e-3}
timesteps: {distribution: logit_normal, shift: auto}
preview: {every_steps: 100, pictures: 8, sampler: euler, steps: 10, guidance: 1}
validate: {every_steps: 50, draws: 48}
