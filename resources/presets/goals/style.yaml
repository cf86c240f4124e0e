# A look that many pictures share: an adapter on all of the UNet, whose convolutions carry texture. The text encoder
# stays as it is. Each section lies over the preset of its name.
sd: &large
  steps: 2000
  captions: {dropout: 0.1}
  groups:
    - {name: unet, method: lora, match: "unet.*", rank: 16, lr: 1.0e-4}
  loss: {min_snr: 5}
sdxl: *large
ddpm:
  groups:
    - {name: unet, method: lora, match: "unet.*", rank: 8, lr: 5.0e-4}
miniature: &small
  captions: {dropout: 0.1}
  groups:
    - {name: unet, method: lora, match: "unet.*", rank: 8, lr: 2.0e-3}
starter: *small
