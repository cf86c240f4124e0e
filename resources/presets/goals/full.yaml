# The weights themselves. Each section lies over the preset of its name; the small models are trained whole anyway.
sd: &large
  steps: 5000
  batch_size: 4
  captions: {dropout: 0.1}
  groups:
    - {name: unet, method: full, match: "unet.*", lr: 1.0e-5}
  loss: {min_snr: 5}
  preview: {every_steps: 500}
sdxl: *large
ddpm: {}
miniature: {}
starter: {}
