# FLUX.1 schnell and the FLUX.2 klein that is not `base`. They generate in four steps, which long training undoes.
# The rank, the learning rate, the batch and the samples' steps and CFG scale are those of ai-toolkit's
# train_lora_flux_schnell_24gb.
steps: 500
batch_size: 1
groups:
  - {name: blocks, method: lora, match: "transformer.*_blocks.*", rank: 16, lr: 1.0e-4}
timesteps: {distribution: logit_normal, shift: auto}
memory: {unload_encoders: true}
validate: {every_steps: 250, draws: 8}
preview: {every_steps: 100, pictures: 2, sampler: euler, steps: 4, guidance: 1}
