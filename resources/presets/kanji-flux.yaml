# Teaches a small model of FLUX.1's kind the example from random weights, in a minute or two on a CPU:
#
#   burnish example kanji kanji
#   burnish train kanji-flux --data kanji --out run
model:
  base: ../small-flux
  vae: starter
  random: [transformer, text_encoder, text_encoder_2]
  text_tokens: 16
steps: 1000
batch_size: 16
groups:
  - {name: transformer, method: full, match: "transformer.*", lr: 2.0e-3}
  - {name: text, method: full, match: "text_encoder*", lr: 1.0e-3}
optimizer: {beta2: 0.99}
preview: {every_steps: 250, pictures: 12}
