"""A training step of diffusers and PEFT, as their examples make it."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import torch
from diffusers import CosmosTransformer3DModel, DDPMScheduler, Krea2Pipeline, Krea2Transformer2DModel, ModelMixin, ZImageTransformer2DModel
from diffusers.models.transformers import transformer_cosmos
from diffusers.modular_pipelines.flux3 import before_denoise
from peft import LoraConfig

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
# Cosmos takes torchvision only to resize its padding mask, and the GPU kit cannot count on that.
transformer_cosmos.transforms = SimpleNamespace(functional=SimpleNamespace(resize=lambda mask, size, interpolation: torch.nn.functional.interpolate(mask, size)),
                                                InterpolationMode=SimpleNamespace(NEAREST=None))


@dataclass(frozen=True)
class Batch:
    latents: torch.Tensor  # For FLUX, packed into tokens.
    conditioning: dict[str, Any]  # The denoiser's other arguments.


def is_unet(denoiser: ModelMixin) -> bool:
    return hasattr(denoiser, "down_blocks")


def flux3_batch(latents: torch.Tensor, text: torch.Tensor) -> Batch:
    image_ids = before_denoise._prepare_image_ids(*latents.shape[2:], 0.5).to(latents.device)
    text_ids = before_denoise.Flux3TextRoPEInputsStep._prepare_text_ids(text).to(latents.device)
    return Batch(latents.flatten(2).mT.contiguous(), {"encoder_hidden_states": text, "img_ids": image_ids, "txt_ids": text_ids})


def anima_batch(latents: torch.Tensor, text: torch.Tensor) -> Batch:
    return Batch(latents.unsqueeze(2), {"encoder_hidden_states": text, "padding_mask": torch.zeros_like(latents[:1, :1])})


def krea2_batch(latents: torch.Tensor, text: torch.Tensor) -> Batch:
    """Without the padding, and so without a mask, which is the faster way to call it."""
    positions = Krea2Pipeline.prepare_position_ids(text.shape[1], latents.shape[2] // 2, latents.shape[3] // 2, latents.device)
    return Batch(torch.pixel_unshuffle(latents, 2).flatten(2).mT.contiguous(), {"encoder_hidden_states": text, "position_ids": positions})


def qwen21_batch(latents: torch.Tensor, text: torch.Tensor) -> Batch:
    is_image = torch.arange(text.shape[1] + latents[0, 0].numel() // 4, device=text.device) >= text.shape[1]
    conditioning = {"encoder_hidden_states": text, "img_shapes": [[(1, *latents.shape[2:])]] * len(text), "img_mask": is_image.expand(len(text), -1)}
    return Batch(latents.flatten(2).mT.contiguous(), conditioning)


def add_lora(denoiser: ModelMixin, rank: int = 16) -> None:
    """Where Burnish's presets have it: on a UNet's attention, and for most transformers on every layer of their main blocks."""
    own = {CosmosTransformer3DModel: r"\.attn.\.|\.ff\.", Krea2Transformer2DModel: "."}
    pattern = r"\.to_" if is_unet(denoiser) else own.get(type(denoiser), r"_blocks\.(?!image_cond)|^layers\.")
    adapted = [name for name, layer in denoiser.named_modules() if isinstance(layer, torch.nn.Linear) and re.search(pattern, name)]
    denoiser.requires_grad_(False).add_adapter(LoraConfig(r=rank, lora_alpha=rank, target_modules=adapted))


def compile_blocks(denoiser: ModelMixin, backend: str = "inductor") -> None:
    """diffusers' regional torch.compile, which compiles each kind of block once."""
    denoiser._repeated_blocks = denoiser._repeated_blocks or denoiser._no_split_modules  # Cosmos names none.
    denoiser.compile_repeated_blocks(backend=backend, dynamic=False)


def predict(denoiser: ModelMixin, scheduler: DDPMScheduler, batch: Batch) -> tuple[torch.Tensor, torch.Tensor]:
    """The prediction and its target: the noise for a UNet, and the flow's velocity for a transformer."""
    clean, noise = batch.latents, torch.randn_like(batch.latents)
    if is_unet(denoiser):
        timesteps = torch.randint(1000, (len(clean),), device=clean.device)
        return denoiser(scheduler.add_noise(clean, noise, timesteps), timesteps, **batch.conditioning).sample, noise
    sigmas = torch.rand(len(clean), device=clean.device, dtype=clean.dtype)
    if isinstance(denoiser, ZImageTransformer2DModel):  # It takes lists, and its time runs the other way.
        noisy = clean.lerp(noise, sigmas.view(-1, 1, 1, 1)).unsqueeze(2)
        return torch.stack(denoiser(list(noisy), 1 - sigmas, **batch.conditioning).sample).squeeze(2), clean - noise
    output = denoiser(clean.lerp(noise, sigmas.view(-1, *[1] * (clean.dim() - 1))), timestep=sigmas, **batch.conditioning).sample
    return output[:, -clean.shape[1] :], noise - clean  # Qwen-Image 2.1's begins with the text.


def autocast(denoiser: ModelMixin, precision: str) -> torch.autocast:
    return torch.autocast(denoiser.device.type, DTYPES[precision], enabled=precision != "fp32")


def training_step(denoiser: ModelMixin, precision: str, fused: bool) -> Callable[[Batch], float]:
    """A function that makes one step with clipping and AdamW, and returns its loss."""
    trained = [each for each in denoiser.parameters() if each.requires_grad]
    for each in trained:
        each.data = each.data.float()
    optimizer = torch.optim.AdamW(trained, 1e-6, fused=fused or None)
    scaler = torch.amp.GradScaler(denoiser.device.type, init_scale=1024, enabled=precision == "fp16")
    scheduler = DDPMScheduler(beta_start=0.00085, beta_end=0.012, beta_schedule="scaled_linear")

    def step(batch: Batch) -> float:
        with autocast(denoiser, precision):
            prediction, target = predict(denoiser, scheduler, batch)
        loss = torch.nn.functional.mse_loss(prediction.float(), target.float())
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        torch.nn.utils.clip_grad_norm_(trained, 1)
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()
        return loss.item()

    return step
