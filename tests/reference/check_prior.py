"""Teaches mini-sd 16 new kanji with and without prior preservation, and has diffusers generate the new ones and the 80 old.

    check_prior.py [SEED]
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from common import MINI_SD, ROOT, burnish, load_pipeline, psnr, read_image

SEED = int(sys.argv[1]) if len(sys.argv) > 1 else 1


def kanji_in(name: str) -> dict[str, np.ndarray]:
    return {each.with_suffix(".txt").read_text().strip(): read_image(each) for each in sorted((ROOT / "tests/fixtures" / name).glob("*.png"))}


OLD, NEW = kanji_in("thin"), kanji_in("second-grade")


def score(title: str, model: Path) -> list[float]:
    """A kanji is known if its image is nearer to it than to any of the other 95."""
    pipeline, means, summaries = load_pipeline(model), [], []
    everything = OLD | NEW
    for kind, targets in (("old", OLD), ("new", NEW)):
        generated = pipeline(list(targets), num_inference_steps=20, guidance_scale=1, generator=torch.Generator().manual_seed(1000)).images
        images = dict(zip(targets, map(np.array, generated)))
        known = sum(max(everything, key=lambda other: psnr(image, everything[other])) == caption for caption, image in images.items())
        means.append(np.mean([psnr(image, targets[caption]) for caption, image in images.items()]))
        summaries.append(f"{known} of {len(targets)} {kind} at {means[-1]:.1f} dB")
    print(f"{title}: {', '.join(summaries)}", flush=True)
    return means


def train(data: list[dict], folder: Path) -> Path:
    settings = {"data": data, "seed": SEED, "prior.pictures": len(OLD), "preview.every_steps": 0, "validate.every_steps": 0}
    burnish("train", "--model", MINI_SD, "--out", folder / "run", *(argument for key, value in settings.items() for argument in ("--set", f"{key}={json.dumps(value)}")))
    burnish("export", folder / "run", "--format", "diffusers", "--out", folder / "model")
    return folder / "model"


with tempfile.TemporaryDirectory() as scratch:
    subject = {"path": str(ROOT / "tests/fixtures/second-grade")}
    regularisation = {"path": f"{scratch}/class", "prior": True, "caption": "\n".join(OLD)}
    _, unlearnt = score("Before", MINI_SD)
    forgotten, _ = score("Without", train([subject], Path(scratch) / "without"))
    preserved, learnt = score("With", train([subject, regularisation], Path(scratch) / "with"))
    if preserved < forgotten + 3 or learnt < unlearnt + 3:
        raise SystemExit("That is less than 3 dB better.")
