"""Trains the starter with Burnish, then draws from the saved tensors with Burnish and with diffusers."""

import json
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from common import ROOT, STARTER, Sample, burnish, draw_with_burnish, draw_with_diffusers, load_pipeline, psnr, read_picture, require_agreement
from peft import LoraConfig, inject_adapter_in_model
from safetensors.torch import load_file

UNSEEN = Sample("", guidance=1.0, seed=1234)  # No preview has this seed.


def train(run: Path, data: Path, *settings: str) -> None:
    start = time.monotonic()
    burnish("train", "--data", data, "--out", run, *(word for each in settings for word in ("--set", each)))
    losses = [json.loads(line)["loss"] for line in (run / "metrics.jsonl").read_text().splitlines()]
    print(f"{len(losses)} steps in {time.monotonic() - start:.0f} s; loss {np.mean(losses[:20]):.3f} to {np.mean(losses[-20:]):.3f}")


def pipeline_from(run: Path):
    checkpoint = max((run / "checkpoints").iterdir())
    adapters = json.loads((checkpoint / "manifest.json").read_text())["adapters"]
    pipeline = load_pipeline(STARTER)
    if adapters:
        first = next(iter(adapters.values()))
        modules = [name.removeprefix("unet.") for name in adapters]
        inject_adapter_in_model(LoraConfig(r=first["rank"], lora_alpha=first["alpha"], target_modules=modules), pipeline.unet)
    for name, tensor in load_file(checkpoint / "weights.safetensors").items():
        component, path = name.split(".", 1)
        path = path.replace(".weight", ".default.weight") if ".lora_" in path else path
        getattr(pipeline, component).get_parameter(path).data.copy_(tensor)
    return pipeline


def draw_all(run: Path, data: Path) -> tuple[list[np.ndarray], list[np.ndarray], list[np.ndarray]]:
    """Up to 16 of the dataset's captions: drawn before training, drawn after it, and their targets."""
    files = sorted(data.glob("*.png"))[:16]
    samples = [replace(UNSEEN, prompt=file.with_suffix(".txt").read_text().strip()) for file in files]
    ours = [draw_with_burnish(sample, run.parent, "--checkpoint", run) for sample in samples]
    trained, base = pipeline_from(run), load_pipeline(STARTER)
    require_agreement([psnr(picture, draw_with_diffusers(trained, sample)) for picture, sample in zip(ours, samples)])
    return [draw_with_diffusers(base, sample) for sample in samples], ours, [read_picture(file) for file in files]


@torch.no_grad()
def through_vae(picture: np.ndarray) -> np.ndarray:
    pixels = load_pipeline(STARTER).vae(torch.from_numpy(picture).permute(2, 0, 1)[None] / 127.5 - 1).sample
    return ((pixels[0].permute(1, 2, 0) / 2 + 0.5).clamp(0, 1) * 255).round().numpy()


def ink(pictures: list[np.ndarray]) -> float:
    return 1 - np.mean(pictures) / 255


with tempfile.TemporaryDirectory() as temporary:
    run, data = Path(temporary, "full"), ROOT / "resources/example"
    train(run, data)
    before, after, targets = draw_all(run, data)
    scores = [psnr(picture, target) for picture, target in zip(after, targets)]
    print(f"Against the targets: {min(scores):.1f} dB at worst, {np.mean(scores):.1f} on average;", end=" ")
    print(f"{max(map(psnr, before, targets)):.1f} at best before training")
    ceiling = min(psnr(through_vae(target), target) for target in targets)
    print(f"The VAE alone gives them back at {ceiling:.1f} dB at worst")
    assert min(scores) > ceiling - 1

    run, data = Path(temporary, "lora"), ROOT / "tests/fixtures/bold"
    train(run, data, "steps=400", 'groups=[{name: strokes, match: "unet.*", rank: 8, lr: 1e-3}]')
    before, after, targets = draw_all(run, data)
    print(f"Ink: {ink(before):.1%} before the LoRA, {ink(after):.1%} after, {ink(targets):.1%} in the targets")
    assert ink(after) > (ink(before) + ink(targets)) / 2
