"""The peer's side of speed.py. Prints the seconds of each step.

    peer_step.py lora|full|sample|flow|flux3|z-image|anima|krea2|qwen21 MODEL DEVICE fp32|bf16|fp16 BATCH STEPS [tuned|compiled]
    peer_step.py operators MODEL     prints the operators of an SDXL LoRA step instead
    peer_step.py picture MODEL DEVICE OUT.png
"""

import json
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import diffusers
import torch
from peer import DTYPES, Batch, add_lora, anima_batch, autocast, compile_blocks, flux3_batch, krea2_batch, qwen21_batch, training_step
from torch.utils._python_dispatch import TorchDispatchMode


class OperatorCounter(TorchDispatchMode):
    """Counts what a GPU would launch a kernel for, as the stand-in device does. A `_foreach` call counts as one."""

    count = 0

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        name = operator.name()
        is_free = operator.is_view or not name.startswith("aten::") or any(word in name for word in ("empty", "view", "detach", "_local_scalar"))
        self.count += not is_free
        return operator(*args, **(kwargs or {}))


def generate_image(model: str, device: str, out: str) -> None:
    pipeline = diffusers.StableDiffusionPipeline.from_pretrained(model, dtype=torch.float32).to(device)
    pipeline.scheduler = diffusers.DDIMScheduler.from_config(pipeline.scheduler.config)
    pipeline("water", num_inference_steps=20, guidance_scale=2, generator=torch.Generator().manual_seed(1)).images[0].save(out)


def load_unet(model: str, device: str, dtype: torch.dtype, count: int) -> tuple[diffusers.ModelMixin, Batch]:
    unet = diffusers.UNet2DConditionModel.from_pretrained(model, subfolder="unet", dtype=dtype).to(device)
    tokens = json.loads((Path(model) / "text_encoder/config.json").read_text())["max_position_embeddings"]
    latents = torch.randn(count, unet.config.in_channels, unet.config.sample_size, unet.config.sample_size, device=device)
    conditioning = {"encoder_hidden_states": torch.randn(count, tokens, unet.config.cross_attention_dim, device=device, dtype=dtype)}
    if unet.config.addition_embed_type:
        pooled = unet.config.projection_class_embeddings_input_dim - 6 * unet.config.addition_time_embed_dim
        conditioning["added_cond_kwargs"] = {"text_embeds": torch.randn(count, pooled, device=device), "time_ids": torch.zeros(count, 6, device=device)}
    return unet, Batch(latents, conditioning)


def load_klein(model: str, device: str, dtype: torch.dtype, count: int) -> tuple[diffusers.ModelMixin, Batch]:
    transformer = diffusers.Flux2Transformer2DModel.from_pretrained(model, subfolder="transformer", dtype=dtype).to(device)
    latents = torch.randn(count, transformer.config.in_channels, 32, 32, device=device)
    text = torch.randn(count, 512, transformer.config.joint_attention_dim, device=device)
    klein = diffusers.Flux2KleinPipeline
    positions = {"img_ids": klein._prepare_latent_ids(latents).to(device), "txt_ids": klein._prepare_text_ids(text).to(device)}
    return transformer, Batch(klein._pack_latents(latents).contiguous(), {"encoder_hidden_states": text, **positions})


def load_z_image(model: str, device: str, dtype: torch.dtype, count: int) -> tuple[diffusers.ModelMixin, Batch]:
    transformer = diffusers.ZImageTransformer2DModel.from_pretrained(model, subfolder="transformer", dtype=dtype).to(device)
    latents = torch.randn(count, transformer.config.in_channels, 64, 64, device=device, dtype=dtype)
    return transformer, Batch(latents, {"cap_feats": list(torch.randn(count, 32, transformer.config.cap_feat_dim, device=device, dtype=dtype))})


def load_flow(make_batch: Callable[..., Batch], latent_shape: tuple[int, ...], text_shape: tuple[int, ...],
              model: str, device: str, dtype: torch.dtype, count: int) -> tuple[diffusers.ModelMixin, Batch]:
    """At the published width."""
    transformer = diffusers.AutoModel.from_pretrained(model, subfolder="transformer", dtype=dtype).to(device)
    return transformer, make_batch(*(torch.randn(count, *shape, device=device, dtype=dtype) for shape in (latent_shape, text_shape)))


FLOW_LOADERS = {  # All at 512 px, and with a short caption.
    "flow": load_klein,
    "z-image": load_z_image,
    "flux3": partial(load_flow, flux3_batch, (128, 32, 32), (80, 20480)),
    "anima": partial(load_flow, anima_batch, (16, 64, 64), (512, 1024)),
    "krea2": partial(load_flow, krea2_batch, (16, 64, 64), (12, 12, 2560)),
    "qwen21": partial(load_flow, qwen21_batch, (64, 32, 32), (16, 4096)),
}


@torch.no_grad()
def sampling_step(unet: diffusers.ModelMixin, precision: str, batch: Batch) -> None:
    with autocast(unet, precision):
        predictions = unet(batch.latents, 500, **batch.conditioning).sample
    torch.lerp(*predictions.float().chunk(2), 7.5).cpu()


def time_steps(job: str, model: str, device: str, precision: str, batch_size: str, steps: str, mode: str = "") -> list[float]:
    count = 2 if job == "sample" else int(batch_size)  # A prompt and its negative.
    denoiser, batch = FLOW_LOADERS.get(job, load_unet)(model, device, DTYPES["fp32" if job == "full" else precision], count)
    if mode:
        denoiser.to(memory_format=torch.channels_last)
    if job in ("lora", *FLOW_LOADERS):
        add_lora(denoiser)
    if mode == "compiled":
        compile_blocks(denoiser)
    step = partial(sampling_step, denoiser, precision) if job == "sample" else training_step(denoiser, precision, fused=bool(mode))

    seconds = []
    for _ in range(int(steps)):
        start = time.monotonic()
        step(batch)
        seconds.append(time.monotonic() - start)
    return seconds


def count_operators(model: str) -> int:
    """With fused AdamW and `_foreach` clipping, which make the fewest calls."""
    unet, batch = load_unet(model, "cpu", torch.bfloat16, 1)
    add_lora(unet)
    step = training_step(unet, "bf16", fused=True)
    step(batch)
    with OperatorCounter() as counter:
        step(batch)
    return counter.count


if sys.argv[1] == "operators":
    print(count_operators(sys.argv[2]))
elif sys.argv[1] == "picture":
    generate_image(*sys.argv[2:])
else:
    print(json.dumps(time_steps(*sys.argv[1:])))
