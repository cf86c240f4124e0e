"""Generates with google/ddpm-cifar10-32, by its id, beside diffusers; then fine-tunes it, and does so again with the export."""

import json
import tempfile
from pathlib import Path

from common import ROOT, Sample, burnish, generate_with_burnish, generate_with_diffusers, load_pipeline, psnr, require_agreement

MODEL = "google/ddpm-cifar10-32"
SAMPLES = [Sample("", sampler, steps, 1.0, 1, 32, 32) for sampler, steps in (("ddim", 20), ("ddpm", 40))]


def compare(scratch: Path, theirs: Path | str, *ours: object) -> None:
    images = [generate_with_burnish(each, scratch, *ours) for each in SAMPLES]  # First, so that Burnish downloads.
    pipeline = load_pipeline(theirs)
    require_agreement([psnr(image, generate_with_diffusers(pipeline, each)) for image, each in zip(images, SAMPLES)])


with tempfile.TemporaryDirectory() as folder:
    scratch = Path(folder)
    compare(scratch, MODEL, "--model", MODEL)
    options = [argument for each in ("steps=20", "batch_size=2", "preview.every_steps=0") for argument in ("--set", each)]
    burnish("train", "--model", MODEL, "--data", ROOT / "tests/fixtures/second-grade", "--out", scratch / "run", *options)
    lines = [json.loads(line) for line in (scratch / "run/metrics.jsonl").read_text().splitlines()]
    print(f"val_loss from {lines[0]['val_loss']:.4f} to {lines[-1]['val_loss']:.4f}", flush=True)
    burnish("export", scratch / "run", "--format", "diffusers", "--out", scratch / "tuned")
    compare(scratch, scratch / "tuned", "--checkpoint", scratch / "run")
