# Qwen-Image 2.1: Fizgig's flat preset, which is rank 16 at 1.5e-4 and half a megapixel. Without its frozen adapter, Fizgig
# finds that LoRAs often degrade mid-run. The shift is musubi-tuner's example; the samples are as in diffusers' pipeline.
model:
  adapters:
    - {path: ShootTheSound/Fizgig-Qwen-Image-2.1-Training-Adapter/fizgig_qwen_image_2.1_training_adapter_v2.safetensors, during: training}
resolution: 704
steps: 1500
batch_size: 1
groups:
  - {name: blocks, method: lora, match: "transformer.transformer_blocks.*", rank: 16, lr: 1.5e-4}
timesteps: {distribution: logit_normal, shift: 3}
memory: {unload_encoders: true}
validate: {every_steps: 250, draws: 8}
preview: {every_steps: 250, pictures: 2, sampler: euler, steps: 40, guidance: 1}
