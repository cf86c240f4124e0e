"""Saving, comparing and listing checkpoints, on a full-size SD 1.x with random weights.

Needs a finished `./run test`, the packages of tests/reference, 20 GiB of memory, 40 GB of disk and 20 minutes.

    checkpoints.py [saves] [diff] [page]
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from multiprocessing import get_context
from pathlib import Path
from statistics import median

ROOT = Path(__file__).resolve().parents[2]
BURNISH = ROOT / "build/bin/burnish"
sys.path.append(str(ROOT / "tests/reference"))


def in_subprocess(function, *arguments):
    """In a process of its own, so that PyTorch's memory and threads are gone before Burnish is measured."""
    with get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


def verdict(met: bool) -> str:
    return "Target met." if met else "TARGET MISSED."


def make_model(folder: Path) -> None:
    from random_models import FULL_SIZE, save_pipeline

    save_pipeline(folder, *FULL_SIZE["sd1"])


def time_peer(checkpoint: Path) -> tuple[list[float], float]:
    """Seconds for PyTorch to copy the state, and to write it as accelerate's save_state does, which does not sync."""
    import torch
    from safetensors.torch import load_file, save_file

    weights, moments = ({name: each.clone() for name, each in load_file(checkpoint / f"{file}.safetensors").items()} for file in ("weights", "optimizer"))
    copies, writes = [], []
    for _ in range(5):
        time.sleep(10)  # As between saves. A virtual machine may take freed pages back meanwhile.
        start = time.monotonic()
        copy = [each.clone() for each in (*weights.values(), *moments.values())]
        copies.append(time.monotonic() - start)
        del copy
        with tempfile.TemporaryDirectory() as folder:
            start = time.monotonic()
            save_file(weights, f"{folder}/model.safetensors")
            torch.save(moments, f"{folder}/optimizer.bin")
            writes.append(time.monotonic() - start)
    return copies, median(writes)


def train(run: Path, *settings: str) -> tuple[list[float], list[float]]:
    """Each step's seconds, and the time between it and the step before, as seen from outside."""
    every = ["resolution=64", "batch_size=1", "preview.every_steps=0", "validate.every_steps=0", *settings]
    options = [argument for each in every for argument in ("--set", each)]
    process = subprocess.Popen([BURNISH, "train", "--data", ROOT / "tests/fixtures/second-grade", "--out", run, *options], stderr=subprocess.DEVNULL)
    metrics, arrivals, size = run / "metrics.jsonl", [], 0
    while process.poll() is None:
        if metrics.exists() and metrics.stat().st_size > size:
            size = metrics.stat().st_size
            arrivals += [time.monotonic()] * (metrics.read_text().count("\n") - len(arrivals))
        time.sleep(0.002)
    assert process.returncode == 0
    seconds = [json.loads(line)["seconds"] for line in metrics.read_text().splitlines()]
    return seconds, [0.0] + [now - before - step for before, now, step in zip(arrivals, arrivals[1:], seconds[1:])]


def measure_saves(scratch: Path, model: Path) -> None:
    every, saves = 15, 5
    for group in ("{name: lora, match: 'unet.*.attn?.to_*', rank: 64}", "{name: transformers, method: full, match: 'unet.*.attentions.*'}"):
        run = scratch / "saves"
        seconds, waits = train(run, f"model={model}", f"groups={group}", f"steps={(saves + 1) * every}", f"save={{every_steps: {every}, keep: 1}}")
        checkpoint = max((run / "checkpoints").iterdir())
        print(f"{group}: {sum(file.stat().st_size for file in checkpoint.iterdir()) / 2**20:.0f} MiB")
        copies, write = in_subprocess(time_peer, checkpoint)
        print("  Training waits, s:", *(f"{each:.3f}" for each in waits[every::every]))
        print("  PyTorch copies, s:", *(f"{each:.3f}" for each in copies), verdict(median(waits[every::every]) <= median(copies)))
        print(f"  PyTorch writes it in {write:.2f} s.")
        print("  Each step after a save, s:", *(f"{median(seconds[every + place::every]):.2f}" for place in range(every)), flush=True)
        shutil.rmtree(run)


def measure_diff(scratch: Path, model: Path) -> None:
    run = scratch / "full"
    _, waits = train(run, f"model={model}", "groups={name: all, method: full, match: '*', lr: 1e-5}", "steps=2", "save.every_steps=1")
    first, second = sorted((run / "checkpoints").iterdir())
    print(f"A full checkpoint: {sum(file.stat().st_size for file in first.iterdir()) / 2**30:.1f} GiB. Training waits {waits[1]:.1f} s.")
    for name, sides in {"two checkpoints": [first, second], "one and its base": [second]}.items():
        start = time.monotonic()
        process = subprocess.Popen([BURNISH, "diff", *sides, "--json"], stdout=subprocess.PIPE)
        tensors = json.load(process.stdout)["tensors"]
        peak = os.wait4(process.pid, 0)[2].ru_maxrss / 1024
        print(f"Diff of {name}: {len(tensors)} tensors in {time.monotonic() - start:.0f} s, with {peak:.0f} MiB at most. {verdict(peak < 1024)}", flush=True)
    shutil.rmtree(run)


def measure_page(scratch: Path) -> None:
    settings = ["groups={name: lora, match: 'unet.*.attn?.to_*', rank: 2}", "steps=1000", "save={every_steps: 1, keep: 0}"]
    train(scratch / "runs/long", *settings, "preview={every_steps: 10, pictures: 4, steps: 1}")
    subprocess.run([ROOT / "build/tests/bench_page", scratch / "runs"], env={**os.environ, "QT_QPA_PLATFORM": "offscreen"}, check=True)


if __name__ == "__main__":
    parts = sys.argv[1:] or ["saves", "diff", "page"]
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        if {"saves", "diff"} & set(parts):
            in_subprocess(make_model, scratch / "model")
        if "saves" in parts:
            measure_saves(scratch, scratch / "model")
        if "diff" in parts:
            measure_diff(scratch, scratch / "model")
        if "page" in parts:
            measure_page(scratch)
