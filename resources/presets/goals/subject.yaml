# One person, animal or thing, from a handful of pictures: adapters on the attention, which ties words to what is drawn.
# Each section lies over the preset of its name.
sd:
  steps: 1200
  groups:
    - {name: attention, method: lora, match: "unet.*.attn?.to_*", rank: 16, lr: 1.0e-4}
    - {name: text, method: lora, match: "text_encoder.*.self_attn.*", rank: 8, lr: 5.0e-5}
  loss: {min_snr: 5}
sdxl:
  steps: 1200
  loss: {min_snr: 5}
ddpm: {}
miniature: &small
  groups:
    - {name: attention, method: lora, match: "unet.*.attn?.to_*", rank: 16, lr: 3.0e-3}
    - {name: text, method: lora, match: "text_encoder.*.self_attn.*", rank: 8, lr: 1.0e-3}
starter: *small
