# Teaches Stable Diffusion 1.4 to generate every kanji from its English meanings, by training all of its UNet:
#
#   burnish example kanji kanji --all --resolution 256
#   burnish train kanji-sd14 --model stable-diffusion-v1-4 --data kanji --out run
model: CompVis/stable-diffusion-v1-4
resolution: 256
captions: {dropout: 0.1}
epochs: 100
batch_size: 32
micro_batch: 16
precision: bf16
groups:
  - {name: unet, method: full, match: "unet.*", lr: 5.0e-5}
schedule: {name: cosine, warmup: 500}
ema: 0.999
loss: {min_snr: 5}
preview: {every_steps: 500, pictures: 8, guidance: 4, prompts: [internet, skyscraper, robot, electric car]}
validate: {every_steps: 250, hold_out: 0.01, draws: 128}
