# Models of 128 px or less: small enough to train whole on a CPU.
steps: 800
batch_size: 8
groups:
  - {name: unet, method: full, match: "unet.*", lr: 1.0e-3}
  - {name: text, method: full, match: "text_encoder.*", lr: 1.0e-3}
preview: {every_steps: 100, pictures: 8, guidance: 1}
validate: {every_steps: 50, draws: 48}
