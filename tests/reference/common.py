"""What the reference scripts share: running Burnish, and running diffusers on the same job."""

import math
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

import diffusers
import numpy as np
import torch
import transformers
from PIL import Image

ROOT = Path(__file__).resolve().parents[2]
STARTER = ROOT / "resources/starter"
MINI_SD = ROOT / "tests/fixtures/mini-sd"
SAMPLERS = {"ddim": diffusers.DDIMScheduler, "ddpm": diffusers.DDPMScheduler, "euler": diffusers.EulerDiscreteScheduler}

for library in (diffusers.utils.logging, transformers.utils.logging):
    library.set_verbosity_error()
    library.disable_progress_bar()


@dataclass(frozen=True)
class Sample:
    """The fields are named as the options of `burnish sample`."""

    prompt: str
    sampler: str = "ddim"
    steps: int = 20
    guidance: float = 2.0
    seed: int = 1
    width: int = 64
    height: int = 64
    negative: str = ""


def load_pipeline(folder: Path | str) -> diffusers.DiffusionPipeline:
    pipeline = diffusers.DiffusionPipeline.from_pretrained(folder, dtype=torch.float32)
    pipeline.set_progress_bar_config(disable=True)
    return pipeline


@torch.no_grad()
def chunked_states(pipeline, text: str) -> torch.Tensor:
    """A text's states, joined as kohya joins them."""
    tokenizer = pipeline.tokenizer
    ids, room = tokenizer(text, add_special_tokens=False).input_ids, tokenizer.model_max_length - 2
    pieces = [[tokenizer.bos_token_id, *ids[start : start + room], tokenizer.eos_token_id] for start in range(0, len(ids) or 1, room)]
    padded = [piece + [tokenizer.pad_token_id] * (room + 2 - len(piece)) for piece in pieces]
    states = [pipeline.text_encoder(torch.tensor([piece])).last_hidden_state for piece in padded]
    return torch.cat([states[0][:, :1], *(each[:, 1:-1] for each in states), states[-1][:, -1:]], 1)


@contextmanager
def prompt_arguments(pipeline: diffusers.StableDiffusionPipeline, sample: Sample) -> Iterator[dict]:
    """The pipeline's arguments for the prompts. It would cut a long one, so its UNet is handed the chunks instead."""
    if isinstance(pipeline, diffusers.StableDiffusionXLPipeline):
        yield {"prompt": sample.prompt, "negative_prompt": sample.negative or None}
        return
    texts = [chunked_states(pipeline, each) for each in (sample.negative, sample.prompt)]
    if any(each.shape[1] > pipeline.tokenizer.model_max_length for each in texts):
        predict = pipeline.unet.forward

        def one_by_one(latents: torch.Tensor, time: torch.Tensor, **_: object) -> tuple[torch.Tensor]:
            return (torch.cat([predict(each[None], time, text).sample for each, text in zip(latents, texts[-len(latents) :])]),)

        pipeline.unet.forward = one_by_one
    yield {"prompt": sample.prompt, "negative_prompt": sample.negative}
    vars(pipeline.unet).pop("forward", None)


def generate_unconditionally(pipeline: diffusers.DiffusionPipeline, sample: Sample) -> np.ndarray:
    kind = diffusers.DDIMPipeline if sample.sampler == "ddim" else diffusers.DDPMPipeline
    unconditional = kind(pipeline.unet, SAMPLERS[sample.sampler].from_config(pipeline.scheduler.config))
    unconditional.set_progress_bar_config(disable=True)
    return np.array(unconditional(num_inference_steps=sample.steps, generator=torch.Generator().manual_seed(sample.seed)).images[0])


def generate_with_diffusers(pipeline: diffusers.DiffusionPipeline, sample: Sample) -> np.ndarray:
    if isinstance(pipeline.unet, diffusers.UNet2DModel):
        return generate_unconditionally(pipeline, sample)
    own_scheduler = pipeline.scheduler
    pipeline.scheduler = SAMPLERS[sample.sampler].from_config(own_scheduler.config)
    with prompt_arguments(pipeline, sample) as prompts:
        result = pipeline(
            **prompts,
            num_inference_steps=sample.steps,
            guidance_scale=sample.guidance,
            width=sample.width,
            height=sample.height,
            generator=torch.Generator().manual_seed(sample.seed),
        )
    pipeline.scheduler = own_scheduler
    return np.array(result.images[0])


def burnish(*arguments: object) -> str:
    """Returns its messages."""
    result = subprocess.run([ROOT / "build/bin/burnish", *map(str, arguments)], capture_output=True, text=True)
    if result.returncode != 0:
        raise SystemExit(result.stderr)
    return result.stderr


def generate_with_burnish(sample: Sample, scratch: Path, *source: object) -> np.ndarray:
    options = [argument for name, value in asdict(sample).items() for argument in (f"--{name}", value)]
    burnish("sample", *source, *options, "--out", scratch / "sample.png")
    return read_image(scratch / "sample.png")


def read_image(path: Path) -> np.ndarray:
    image = Image.open(path)
    return np.array(image if image.mode == "RGBA" else image.convert("RGB"))


def psnr(a: np.ndarray, b: np.ndarray) -> float:
    error = np.mean((a.astype(float) - b.astype(float)) ** 2)
    return 10 * math.log10(255**2 / error) if error else math.inf


def require_agreement(scores: list[float], least: float = 40) -> None:
    print(f"Burnish against diffusers: {min(scores):.1f} dB at worst, over {len(scores)} images", flush=True)
    if min(scores) < least:
        raise SystemExit(f"That is below {least} dB.")
