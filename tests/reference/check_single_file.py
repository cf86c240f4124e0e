"""Converts a full-size model with random weights, and compares with diffusers. SDXL needs 16 GiB of memory and 22 GB of disk.

    check_single_file.py sd1|sdxl
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import diffusers
import torch
from common import ROOT
from random_models import CLIP_G, CLIP_L, FULL_SIZE, SDXL, VAE, save_pipeline, save_sdxl
from safetensors.torch import load_file

UNSTORED = ["attention_head_dim", "sample_size", "scaling_factor", "num_attention_heads", "hidden_act"]


def export(source: Path, kind: str, out: Path) -> Path:
    """The child of a small process, since a process starts with its parent's peak."""
    start = time.monotonic()
    peak = "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); print(resource.getrusage(-1).ru_maxrss)"
    command = [ROOT / "build/bin/burnish", "export", source, "--format", kind, "--out", out]
    kibibytes = int(subprocess.check_output([sys.executable, "-c", peak, *command], stderr=subprocess.DEVNULL))
    print(f"{source.name} to {kind}: {time.monotonic() - start:.0f} s, {kibibytes / 1024:.0f} MiB at most", flush=True)
    return out


def require_equal(ours, theirs) -> None:
    for name, network in theirs.components.items():
        if isinstance(network, torch.nn.Module):
            other = ours.components[name]
            wanted, found = network.state_dict(), other.state_dict()
            assert wanted.keys() == found.keys() and all(torch.equal(each, found[key]) for key, each in wanted.items()), name
            for key in UNSTORED:
                a, b = getattr(network.config, key, None), getattr(other.config, key, None)
                assert a == b or b == (list(a) if isinstance(a, tuple) else [a] * 4) or (name, key) == ("vae", "sample_size"), (name, key, a, b)
    print("  diffusers finds every tensor equal", flush=True)


def load(folder: Path):
    return diffusers.DiffusionPipeline.from_pretrained(folder, dtype=torch.float16)


def check(kind: str, scratch: Path) -> Path:
    """Returns the model as a .ckpt, with none of our metadata."""
    model = scratch / "model"
    if kind == "sdxl":
        save_sdxl(model, SDXL, VAE, CLIP_L, CLIP_G)
    else:
        save_pipeline(model, *FULL_SIZE[kind])
    original = load(model)
    file = export(model, "single-file", scratch / "model.safetensors")
    require_equal(type(original).from_single_file(file, config=str(model), dtype=torch.float16, local_files_only=True), original)
    torch.save({"state_dict": load_file(file)}, scratch / "model.ckpt")
    os.remove(file)
    require_equal(load(export(scratch / "model.ckpt", "diffusers", scratch / "back")), original)
    return scratch / "model.ckpt"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        check(sys.argv[1], Path(folder))
