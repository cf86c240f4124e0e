# FLUX.3 klein base: a LoRA on every block but the references' own, which editing.yaml adds.
# The rank, the learning rate, the shift and the samples' CFG scale are those of SimpleTuner's flux3_image example.
steps: 1500
batch_size: 1
groups:
  - {name: blocks, method: lora, match: ["transformer.single_transformer_blocks.*", "transformer.mode_blocks.image.*", "transformer.txt_mode_blocks.*"], rank: 32, lr: 1.0e-4}
timesteps: {distribution: logit_normal, shift: auto}
memory: {unload_encoders: true}
validate: {every_steps: 250, draws: 8}
preview: {every_steps: 250, pictures: 2, sampler: euler, steps: 25, guidance: 3.5}
