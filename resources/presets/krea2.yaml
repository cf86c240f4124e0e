# Krea 2 Raw: rank 32 on every linear layer, as its authors advise, at the learning rate of musubi-tuner's example.
# The shift follows the image's size, as in sampling. The samples are as in diffusers' pipeline, whose 4.5 counts from 0.
steps: 1500
batch_size: 1
groups:
  - {name: transformer, method: lora, match: "transformer.*", rank: 32, lr: 1.0e-4}
timesteps: {distribution: logit_normal, shift: auto}
memory: {unload_encoders: true}
validate: {every_steps: 250, draws: 8}
preview: {every_steps: 250, pictures: 2, sampler: euler, steps: 28, guidance: 5.5}
