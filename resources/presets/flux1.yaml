# FLUX.1 dev: a LoRA on every block of the transformer.
# The rank, the learning rate, the batch and the samples' steps are those of ai-toolkit's train_lora_flux_24gb.
steps: 1500
batch_size: 1
groups:
  - {name: blocks, method: lora, match: "transformer.*_blocks.*", rank: 16, lr: 1.0e-4}
timesteps: {distribution: logit_normal, shift: auto}
memory: {unload_encoders: true}
validate: {every_steps: 250, draws: 8}
preview: {every_steps: 250, pictures: 2, sampler: euler, steps: 20, guidance: 3.5}
