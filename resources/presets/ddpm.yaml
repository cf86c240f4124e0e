# Unconditional models: all of the UNet, gently. They read no caption, so a sample has no target, only a seed.
steps: 300
batch_size: 8
groups:
  - {name: unet, method: full, match: "unet.*", lr: 5.0e-5}
preview: {every_steps: 100, pictures: 0, prompts: ["", "", "", ""], steps: 25, guidance: 1}
validate: {every_steps: 50}
