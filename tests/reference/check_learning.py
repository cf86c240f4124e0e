"""Trains the starter with Burnish, then generates from the saved tensors with Burnish and with diffusers.

    check_learning.py [--sheet FILE.png] [PHOTOS]

PHOTOS is a folder of captioned JPEGs to learn after the kanji. The sheet shows step 0, the end and the targets.
"""

import argparse
import json
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import STARTER, Sample, burnish, generate_with_burnish, generate_with_diffusers, load_pipeline, psnr, require_agreement
from peft import LoraConfig, inject_adapter_in_model
from PIL import Image, ImageDraw, ImageFont
from safetensors.torch import load_file

UNSEEN = Sample("", steps=10, guidance=1.0, seed=1234)  # No sample has this seed.

Row = list[np.ndarray]


def train(run: Path, data: Path) -> None:
    start = time.monotonic()
    burnish("train", "--model", "starter", "--data", data, "--out", run)
    lines = [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]
    first, last = lines[0]["val_loss"], lines[-1]["val_loss"]
    print(f"{lines[-1]['step']} steps in {time.monotonic() - start:.0f} s; val_loss {first:.3f} to {last:.4f}")
    assert last < first / 2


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


def learn(run: Path, data: Path) -> dict[str, Row]:
    """Each sample's caption, generated at its target's size before training and after it."""
    train(run, data)
    files = [Image.open(file) for file in sorted((run / "targets").iterdir())]
    samples = [replace(UNSEEN, prompt=file.text["prompt"], width=file.width, height=file.height) for file in files]
    targets = [np.array(file) for file in files]
    trained, base = pipeline_from(run), load_pipeline(STARTER)
    before = [generate_with_diffusers(base, sample) for sample in samples]
    after = [generate_with_burnish(sample, run.parent, "--checkpoint", run) for sample in samples]
    require_agreement([psnr(image, generate_with_diffusers(trained, sample)) for image, sample in zip(after, samples)])

    scores = list(map(psnr, after, targets))
    print(f"Against the targets: {np.mean(scores):.1f} dB on average and {min(scores):.1f} at worst;", end=" ")
    print(f"{max(map(psnr, before, targets)):.1f} at best before training", flush=True)
    for image, score in zip(after, scores):
        assert score == max(psnr(image, target) for target in targets if target.shape == image.shape)
    return {"Step 0": before, "The end": after, "Targets": targets}


def write_sheet(results: list[dict[str, Row]], path: Path, cell: int = 68, margin: int = 72) -> None:
    sheet = Image.new("RGB", (margin + 12 * cell, len(results) * (3 * cell + 12) - 12), "white")
    for block, rows in enumerate(results):
        for row, (title, images) in enumerate(rows.items()):
            top = block * (3 * cell + 12) + row * cell
            ImageDraw.Draw(sheet).text((6, top + cell // 2), title, "black", ImageFont.load_default(14), "lm")
            for column, pixels in enumerate(images):
                image = Image.fromarray(pixels)
                image.thumbnail((64, 64))
                sheet.paste(image, (margin + column * cell + (cell - image.width) // 2, top + (cell - image.height) // 2))
    sheet.save(path, optimize=True)


parser = argparse.ArgumentParser()
parser.add_argument("photos", type=Path, nargs="?")
parser.add_argument("--sheet", type=Path)
arguments = parser.parse_args()
with tempfile.TemporaryDirectory() as temporary:
    kanji = Path(temporary, "kanji")
    burnish("example", "kanji", kanji)
    results = [learn(Path(temporary, f"run-{index}"), data) for index, data in enumerate([kanji, arguments.photos]) if data]
    if arguments.sheet:
        write_sheet(results, arguments.sheet)
