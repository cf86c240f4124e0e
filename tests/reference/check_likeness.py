"""Compares `burnish score` with transformers on the published DINOv2, or with --record writes tests/golden/random-dinov2.

    check_likeness.py [--record]
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import skimage.data
import torch
from common import ROOT
from PIL import Image
from transformers import BitImageProcessorPil, Dinov2Config, Dinov2Model

MODEL = "facebook/dinov2-small"
KANJI = ROOT / "tests/fixtures/second-grade"


@torch.no_grad()
def scores_of(model: Path | str, images: list[Path], data: Path) -> list[dict]:
    network, processor = Dinov2Model.from_pretrained(model).eval(), BitImageProcessorPil.from_pretrained(model)

    def embed(paths: list[Path]) -> torch.Tensor:
        pixels = processor([Image.open(each).convert("RGB") for each in paths], return_tensors="pt")
        return torch.nn.functional.normalize(network(**pixels).pooler_output)

    references = sorted(each for each in data.iterdir() if each.suffix != ".txt")
    return [{"likeness": row.mean().item(), "nearest": row.max().item(), "name": references[row.argmax()].name} for row in embed(images) @ embed(references).T]


def record(folder: Path) -> None:
    torch.manual_seed(1)
    network = Dinov2Model(Dinov2Config(hidden_size=32, num_hidden_layers=2, num_attention_heads=2, image_size=70))
    for name, tensor in network.named_parameters():
        is_scale = "lambda" in name or ("norm" in name and name.endswith("weight"))
        tensor.data = torch.randn_like(tensor) * (0.05 if "projection" in name else 0.3) + is_scale
    network.save_pretrained(folder / "model")
    BitImageProcessorPil(size={"shortest_edge": 64}, crop_size={"height": 56, "width": 56}, image_mean=[0.485, 0.456, 0.406], image_std=[0.229, 0.224, 0.225]).save_pretrained(folder / "model")
    for name, size in (("wide.png", (121, 80)), ("small.png", (24, 37))):
        Image.fromarray(skimage.data.astronaut()).resize(size).save(folder / name)
    images = [folder / "wide.png", folder / "small.png", min((ROOT / "tests/fixtures/thin").glob("*.png")), max(KANJI.glob("*.png"))]
    scores = {str(path.relative_to(ROOT / "tests")): each for path, each in zip(images, scores_of(folder / "model", images, KANJI))}
    (folder / "scores.json").write_text(json.dumps(scores, indent=1) + "\n")


def compare(title: str, images: list[Path], data: Path) -> float:
    ours = json.loads(subprocess.check_output([ROOT / "build/bin/burnish", "score", *images, "--data", data, "--json"]))
    worst = max(abs(a[key] - b[key]) for a, b in zip(ours, scores_of(MODEL, images, data), strict=True) for key in ("likeness", "nearest"))
    print(f"{title}: {worst:.1e} at worst, over {len(images)} images", flush=True)
    return worst


def write_photographs(folder: Path, sizes: list[tuple[int, int]], suffix: str) -> list[Path]:
    folder.mkdir()
    for name, size in zip(("astronaut", "chelsea", "coffee", "rocket"), sizes):
        Image.fromarray(getattr(skimage.data, name)()).resize(size, Image.LANCZOS).save(folder / f"{name}{suffix}")
    return sorted(folder.iterdir())


if "--record" in sys.argv:
    record(ROOT / "tests/golden/random-dinov2")
else:
    with tempfile.TemporaryDirectory() as scratch:
        data = Path(scratch) / "data"
        photographs = write_photographs(data, [(512, 512), (451, 300), (4000, 2667), (1333, 2001)], ".jpg")
        samples = write_photographs(Path(scratch) / "samples", [(1024, 1024), (2400, 1600), (97, 200), (832, 1216)], ".png")
        kanji = sorted((ROOT / "tests/fixtures/thin").glob("*.png"))[:8]
        if max(compare("Kanji", kanji, KANJI), compare("Photographs", samples + photographs, data)) > 0.01:
            raise SystemExit("That is more than 0.01.")
