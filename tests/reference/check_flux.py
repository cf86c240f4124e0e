"""FLUX through the command line, against diffusers.

    check_flux.py [files] [wide] [kanji]

files   A small random model of each kind: as it is, with a trained LoRA in each format, and as ComfyUI's files.
wide    Each kind at full width, with few blocks.
kanji   A small model learns the example from random weights.
"""

import json
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from common import ROOT, Sample, burnish, generate_with_burnish, load_pipeline, psnr, require_agreement
from diffusers.loaders import single_file_utils
from flux_common import generate_with_flux, load_lora, resized
from PIL import Image
from random_flux import FULL_FLUX1, FULL_KLEIN, SCHEDULER, TINY_FLUX1, TINY_KLEIN, save_flux, with_blocks
from safetensors.torch import load_file, save_file

IMAGES = ROOT / "tests/fixtures/second-grade"
SAMPLES = [Sample("a cat, water", "euler", 6, 3.5, 1, 32, 48), Sample("tree", "euler", 4, 2.0, 2, 32, 32)]


def compare(title: str, pipeline, samples: list[Sample], scratch: Path, *source: object) -> list[np.ndarray]:
    theirs = [generate_with_flux(pipeline, each) for each in samples]
    print(title, end=". ")
    require_agreement([psnr(generate_with_burnish(each, scratch, *source), image) for each, image in zip(samples, theirs)])
    return theirs


def check_lora(model: Path, samples: list[Sample], scratch: Path, formats: list[str], *settings: str) -> None:
    before = compare("As it is", load_pipeline(model), samples, scratch, "--model", model)
    run = scratch / "run"
    every = ["batch_size=2", "schedule=constant", "preview.every_steps=0", "validate.every_steps=0", *settings]
    burnish("train", "--model", model, "--data", IMAGES, "--out", run, *(f"--set={each}" for each in every))
    for kind in formats:
        out = scratch / (kind if kind == "diffusers" else f"{kind}.safetensors")
        burnish("export", run, "--format", kind, "--out", out)
        pipeline = load_pipeline(model)
        load_lora(pipeline, out)
        moved = psnr(compare(f"With a LoRA, as {kind}", pipeline, samples, scratch, "--checkpoint", run)[0], before[0])
        assert moved < 35, f"The LoRA changes too little to tell: {moved:.1f} dB"


def save_in_fp8(file: Path) -> dict[str, torch.Tensor]:
    """As ComfyUI's scaled files are. Returns the values that the file then stands for."""
    stored, meant = {}, {}
    for name, tensor in load_file(file).items():
        stored[name] = meant[name] = tensor.float()
        if tensor.dim() == 2:
            scale = stored[f"{name}_scale"] = tensor.float().abs().max() / 448
            stored[name] = (tensor / scale).to(torch.float8_e4m3fn)
            meant[name] = (stored[name].float() * scale).bfloat16()
    save_file(stored, file)
    return meant


def check_single_file(model: Path, scratch: Path) -> None:
    """diffusers' own converter reads the transformer that Burnish writes."""
    file, pipeline = scratch / "transformer.safetensors", load_pipeline(model)
    burnish("export", model, "--format", "comfy", "--precision", "bf16", "--out", file)
    name = "flux" if hasattr(pipeline, "text_encoder_2") else "flux2"
    convert = resized(getattr(single_file_utils, f"convert_{name}_transformer_checkpoint_to_diffusers"), pipeline.transformer.config)
    converted = convert(load_file(file))
    assert all(tensor.equal(converted[key].float()) for key, tensor in pipeline.transformer.state_dict().items())
    pipeline.transformer.load_state_dict(convert(save_in_fp8(file)))
    parts = [f"--set=model.{key}={model}" for key in ("vae", "text_encoder", "text_encoder_2", "tokenizer") if hasattr(pipeline, key)]
    compare("From a single file in fp8", pipeline, SAMPLES, scratch, "--model", file, *parts)
    burnish("export", file, *parts, "--format", "diffusers", "--out", scratch / "folder")
    compare("From that, exported as a folder", load_pipeline(scratch / "folder"), SAMPLES, scratch, "--model", file, *parts)


def check_files(scratch: Path) -> None:
    schnell = TINY_FLUX1 | {"transformer": TINY_FLUX1["transformer"] | {"guidance_embeds": False}}
    unshifted = SCHEDULER | {"shift": 1.0, "use_dynamic_shifting": False}
    for name, shapes, scheduler in (("dev", TINY_FLUX1, SCHEDULER), ("schnell", schnell, unshifted), ("klein", TINY_KLEIN, SCHEDULER)):
        print(name)
        model = scratch / name / "model"
        save_flux(model, shapes, scheduler)
        samples = SAMPLES + [replace(SAMPLES[1], negative="one")] * (name != "dev")
        match = "['transformer.*_blocks.*'" + (", 'text_encoder.encoder.*']" if name == "dev" else "]")
        groups = f"groups=[{{name: a, match: {match}, rank: 4, alpha: 8, lr: 0.05}}]"
        check_lora(model, samples, model.parent, ["diffusers", "kohya", "comfy"], "resolution=32", "steps=10", groups)
        check_single_file(model, model.parent)


def check_wide(scratch: Path) -> None:
    for name, shapes in (("dev", FULL_FLUX1), ("klein", FULL_KLEIN)):
        print(name)
        model = scratch / name / "model"
        save_flux(model, with_blocks(shapes, 1, 1) | ({"text_encoder": shapes["text_encoder"] | {"num_hidden_layers": 28}} if name == "klein" else {}))
        compare("As it is", load_pipeline(model), [Sample("a cat", "euler", 2, 1.0, 1, 128, 96)], scratch, "--model", model)


def check_kanji(scratch: Path) -> None:
    run, start = scratch / "run", time.monotonic()
    burnish("example", "kanji", scratch / "kanji")
    burnish("train", "kanji-flux", "--data", scratch / "kanji", "--out", run)
    lines = [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]
    print(f"{lines[-1]['step']} steps in {time.monotonic() - start:.0f} s; val_loss {lines[0]['val_loss']:.3f} to {lines[-1]['val_loss']:.4f}")
    burnish("export", run, "--format", "diffusers", "--out", scratch / "learnt")
    pipeline, files = load_pipeline(scratch / "learnt"), [Image.open(file) for file in sorted((run / "targets").iterdir())]
    samples = [Sample(file.text["prompt"], "euler", 10, 1.0, 1234) for file in files]  # No sample has this seed.
    ours = [generate_with_burnish(each, scratch, "--checkpoint", run) for each in samples]
    require_agreement([psnr(image, generate_with_flux(pipeline, each, max_sequence_length=16)) for image, each in zip(ours, samples)])
    scores = np.array([[psnr(image, np.array(file)) for file in files] for image in ours])
    own = int((scores.argmax(1) == range(len(files))).sum())
    print(f"{own} of {len(files)} are nearest to their own target, at {scores.diagonal().mean():.1f} dB on average")
    assert own == len(files)


for check in sys.argv[1:] or ["files", "wide", "kanji"]:
    with tempfile.TemporaryDirectory() as folder:
        globals()[f"check_{check}"](Path(folder))
