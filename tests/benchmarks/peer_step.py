"""The peer's side of speed.py: diffusers and PEFT, as their examples train. Prints the seconds of each step.

    peer_step.py lora|full|sample|flow MODEL DEVICE fp32|bf16|fp16 BATCH STEPS [tuned]
    peer_step.py picture MODEL DEVICE OUT.png
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch

Job = tuple[torch.nn.Module, Callable[[], tuple[torch.Tensor, torch.Tensor]]]  # A network, and its prediction with the target.


def draw_picture(model: str, device: str, out: str) -> None:
    from diffusers import DDIMScheduler, StableDiffusionPipeline

    pipeline = StableDiffusionPipeline.from_pretrained(model, dtype=torch.float32).to(device)
    pipeline.scheduler = DDIMScheduler.from_config(pipeline.scheduler.config)
    pipeline("water", num_inference_steps=20, guidance_scale=2, generator=torch.Generator().manual_seed(1)).images[0].save(out)


def unet_job(job: str, model: str, device: str, dtype: torch.dtype, batch: int, tuned: bool) -> Job:
    from diffusers import DDPMScheduler, UNet2DConditionModel
    from peft import LoraConfig

    unet = UNet2DConditionModel.from_pretrained(model, subfolder="unet", dtype=torch.float32 if job == "full" else dtype).to(device)
    if tuned:
        unet.to(memory_format=torch.channels_last)
    if job == "lora":
        unet.requires_grad_(False).add_adapter(LoraConfig(r=16, lora_alpha=16, target_modules=["to_q", "to_k", "to_v", "to_out.0"]))
    scheduler = DDPMScheduler.from_pretrained(model, subfolder="scheduler")
    count = 2 if job == "sample" else batch  # A prompt and its negative.
    tokens = json.loads((Path(model) / "text_encoder/config.json").read_text())["max_position_embeddings"]
    latents = torch.randn(count, unet.config.in_channels, unet.config.sample_size, unet.config.sample_size, device=device)
    text = torch.randn(count, tokens, unet.config.cross_attention_dim, device=device)

    def predict() -> tuple[torch.Tensor, torch.Tensor]:
        times, noise = torch.randint(1000, (count,), device=device), torch.randn_like(latents)
        return unet(latents if job == "sample" else scheduler.add_noise(latents, noise, times), times, text).sample, noise

    return unet, predict


def flow_job(model: str, device: str, dtype: torch.dtype, batch: int) -> Job:
    """FLUX.2 klein at 512 px."""
    from diffusers import Flux2KleinPipeline, Flux2Transformer2DModel
    from peft import LoraConfig

    transformer = Flux2Transformer2DModel.from_pretrained(model, subfolder="transformer", dtype=dtype).to(device).requires_grad_(False)
    adapted = [name for name, each in transformer.named_modules() if "_blocks." in name and isinstance(each, torch.nn.Linear)]
    transformer.add_adapter(LoraConfig(r=16, lora_alpha=16, target_modules=adapted))
    latents = torch.randn(batch, transformer.config.in_channels, 32, 32, device=device)
    text = torch.randn(batch, 512, transformer.config.joint_attention_dim, device=device)
    places = Flux2KleinPipeline._prepare_latent_ids(latents).to(device), Flux2KleinPipeline._prepare_text_ids(text).to(device)
    clean = Flux2KleinPipeline._pack_latents(latents).contiguous()

    def predict() -> tuple[torch.Tensor, torch.Tensor]:
        sigmas, noise = torch.rand(batch, device=device), torch.randn_like(clean)
        return transformer(clean.lerp(noise, sigmas.view(-1, 1, 1)), text, sigmas, *places).sample, noise - clean

    return transformer, predict


def time_steps(job: str, model: str, device: str, precision: str, batch: str, steps: str, tuned: str = "") -> list[float]:
    dtype = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}[precision]
    network, predict = flow_job(model, device, dtype, int(batch)) if job == "flow" else unet_job(job, model, device, dtype, int(batch), bool(tuned))
    trained = [each for each in network.parameters() if each.requires_grad and job != "sample"]
    for each in trained:
        each.data = each.data.float()
    optimizer = torch.optim.AdamW(trained, 1e-6, fused=bool(tuned) or None) if trained else None
    scaler = torch.amp.GradScaler(torch.device(device).type, init_scale=1024, enabled=precision == "fp16")

    def step() -> None:
        with torch.autocast(torch.device(device).type, dtype, enabled=precision != "fp32"), torch.set_grad_enabled(job != "sample"):
            prediction, target = predict()
        if job == "sample":
            torch.lerp(*prediction.float().chunk(2), 7.5).cpu()
            return
        loss = torch.nn.functional.mse_loss(prediction.float(), target)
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
