"""The peer's side of speed.py: diffusers and PEFT, as their examples train. Prints the seconds of each step.

    peer_step.py lora|full|sample MODEL DEVICE fp32|bf16|fp16 BATCH STEPS [tuned]
    peer_step.py picture MODEL DEVICE OUT.png
"""

import json
import sys
import time
from pathlib import Path

import torch


def draw_picture(model: str, device: str, out: str) -> None:
    from diffusers import DDIMScheduler, StableDiffusionPipeline

    pipeline = StableDiffusionPipeline.from_pretrained(model, dtype=torch.float32).to(device)
    pipeline.scheduler = DDIMScheduler.from_config(pipeline.scheduler.config)
    pipeline("water", num_inference_steps=20, guidance_scale=2, generator=torch.Generator().manual_seed(1)).images[0].save(out)


def time_steps(job: str, model: str, device: str, precision: str, batch: str, steps: str, tuned: str = "") -> list[float]:
    from diffusers import DDPMScheduler, UNet2DConditionModel
    from peft import LoraConfig

    dtype = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}[precision]
    unet = UNet2DConditionModel.from_pretrained(model, subfolder="unet", dtype=torch.float32 if job == "full" else dtype).to(device)
    if tuned:
        unet.to(memory_format=torch.channels_last)
    if job == "lora":
        unet.requires_grad_(False).add_adapter(LoraConfig(r=16, lora_alpha=16, target_modules=["to_q", "to_k", "to_v", "to_out.0"]))
    trained = [each for each in unet.parameters() if each.requires_grad and job != "sample"]
    for each in trained:
        each.data = each.data.float()
    optimizer = torch.optim.AdamW(trained, 1e-6, fused=bool(tuned) or None) if trained else None
    scaler = torch.amp.GradScaler(torch.device(device).type, init_scale=1024, enabled=precision == "fp16")
    scheduler = DDPMScheduler.from_pretrained(model, subfolder="scheduler")

    count = 2 if job == "sample" else int(batch)  # A prompt and its negative.
    tokens = json.loads((Path(model) / "text_encoder/config.json").read_text())["max_position_embeddings"]
    latents = torch.randn(count, unet.config.in_channels, unet.config.sample_size, unet.config.sample_size, device=device)
    text = torch.randn(count, tokens, unet.config.cross_attention_dim, device=device)

    def predict(noisy: torch.Tensor, times: torch.Tensor) -> torch.Tensor:
        with torch.autocast(noisy.device.type, dtype, enabled=precision != "fp32"):
            return unet(noisy, times, text).sample.float()

    def step() -> None:
        times = torch.randint(1000, (count,), device=device)
        if job == "sample":
            with torch.no_grad():
                torch.lerp(*predict(latents, times).chunk(2), 7.5).cpu()
            return
        noise = torch.randn_like(latents)
        loss = torch.nn.functional.mse_loss(predict(scheduler.add_noise(latents, noise, times), times), noise)
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        torch.nn.utils.clip_grad_norm_(trained, 1)
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()
        loss.item()

    seconds = []
    for _ in range(int(steps)):
        start = time.monotonic()
        step()
        seconds.append(time.monotonic() - start)
    return seconds


if sys.argv[1] == "picture":
    draw_picture(*sys.argv[2:])
else:
    print(json.dumps(time_steps(*sys.argv[1:])))
