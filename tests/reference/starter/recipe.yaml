# How the starter's UNet and text encoder were trained. docs/starter.md has the steps before and after.
model: {base: starter, random: [unet, text_encoder]}
data:
  - {path: ../../../build/starter-images}
  - {path: ../../fixtures/thin, repeats: 3}
  - {path: ../../fixtures/bold, trigger: bold}
captions: {dropout: 0.03}
steps: 10000
batch_size: 16
groups:
  - {name: unet, method: full, match: "unet.*", lr: 1.0e-3}
  - {name: text, method: full, match: "text_encoder.*", lr: 1.0e-3}
optimizer: {weight_decay: 0.05, beta2: 0.99}
schedule: {name: cosine, warmup: 100}
preview: {every_steps: 1000, pictures: 8}
validate: {every_steps: 500, draws: 64}
