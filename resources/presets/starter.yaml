# The built-in model, trained whole on a dozen or so images. It learns far faster with all of them in every batch.
steps: 600
batch_size: 16
groups:
  - {name: unet, method: full, match: "unet.*", lr: 1.0e-3}
  - {name: text, method: full, match: "text_encoder.*", lr: 1.0e-3}
optimizer: {beta1: 0.8, beta2: 0.99}
preview: {every_steps: 100, pictures: 12, steps: 10, guidance: 1}
validate: {every_steps: 50, hold_out: 0, draws: 48}
