"""The share of a training step that goes in communication, with 4 images for each worker.

    devices.py [--devices cpu,cpu] [--model M --resolution N] [--rounds 3] [--peer]

Needs a finished `./run build`. `--peer` also times diffusers under PyTorch's DistributedDataParallel, on a model in
diffusers' layout, and needs the packages of tests/reference.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

ROOT = Path(__file__).resolve().parents[2]
IMAGES_PER_WORKER, STEPS, WARM_UP = 4, 25, 5
METHODS = {"full": "{name: a, method: full, match: 'unet.*', lr: 1e-6}", "LoRA": "{name: a, match: 'unet.*.attn?.to_*', rank: 16}"}


def start_burnish(options, method: str, devices: list[str], run: Path) -> subprocess.Popen:
    batch = IMAGES_PER_WORKER * len(devices)
    settings = [f"steps={STEPS}", f"batch_size={batch}", f"resolution={options.resolution}", f"groups=[{METHODS[method]}]",
                f"data.0.repeats={batch}", "ema=0", "preview.every_steps=0", "validate.every_steps=0"]
    command = [ROOT / "build/bin/burnish", "train", "--model", options.model, "--data", ROOT / "tests/fixtures/second-grade",
               "--out", run, "--devices", ",".join(devices), *(f"--set={each}" for each in settings)]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True)


def time_burnish(options, method: str, teams: list[list[str]]) -> tuple[float, float]:
    """Runs the worker groups at the same time. Returns the slowest one's seconds a step, and of them, those spent waiting."""
    with tempfile.TemporaryDirectory() as folder:
        runs = [Path(folder) / str(index) for index in range(len(teams))]
        for process in [start_burnish(options, method, team, run) for team, run in zip(teams, runs)]:
            messages = process.communicate()[1]
            if process.returncode != 0:
                sys.exit(messages)
        logs = [[json.loads(line) for line in (run / "metrics.jsonl").open()][WARM_UP:] for run in runs]
    return max(tuple(median(step.get(key, 0) for step in log) for key in ("seconds", "communication_seconds")) for log in logs)


def peers_worker(options) -> None:
    """Prints the seconds of a step with the gradients summed, and without."""
    import contextlib

    import torch
    from diffusers import UNet2DConditionModel
    from peft import LoraConfig

    device = options.devices[int(os.environ["RANK"])]
    torch.distributed.init_process_group("gloo" if device == "cpu" else "nccl")
    unet = UNet2DConditionModel.from_pretrained(options.model, subfolder="unet").to(device)
    if options.peers_worker == "LoRA":
        unet.requires_grad_(False).add_adapter(LoraConfig(r=16, target_modules=["to_q", "to_k", "to_v", "to_out.0"]))
    model = torch.nn.parallel.DistributedDataParallel(unet)
    optimizer = torch.optim.AdamW([each for each in unet.parameters() if each.requires_grad], 1e-6, fused=True)
    config = lambda part: json.loads((Path(options.model) / part / "config.json").read_text())
    side = options.resolution >> (len(config("vae")["block_out_channels"]) - 1)
    latents = torch.randn(IMAGES_PER_WORKER, unet.config.in_channels, side, side, device=device)
    text = torch.randn(IMAGES_PER_WORKER, config("text_encoder")["max_position_embeddings"], unet.config.cross_attention_dim, device=device)

    def time_step(context) -> float:
        start = time.monotonic()
        with context(), torch.autocast("cuda", torch.bfloat16, enabled=device != "cpu"):
            loss = (model(latents, 500, text).sample - latents).square().mean()
            loss.backward()
        torch.nn.utils.clip_grad_norm_(optimizer.param_groups[0]["params"], 1)
        optimizer.step()
        optimizer.zero_grad()
        loss.item()
        return time.monotonic() - start

    times = [median([time_step(context) for _ in range(STEPS)][WARM_UP:]) for context in (contextlib.nullcontext, model.no_sync)]
    if torch.distributed.get_rank() == 0:
        print(json.dumps(times))
    torch.distributed.destroy_process_group()


def time_peer(options, method: str) -> list[float]:
    command = [sys.executable, "-m", "torch.distributed.run", "--master-addr=127.0.0.1", f"--nproc-per-node={len(options.devices)}",
               __file__, *sys.argv[1:], f"--peers-worker={method}"]
    return json.loads(subprocess.run(command, check=True, capture_output=True, text=True).stdout)


def main(options) -> None:
    workers = len(options.devices)
    os.environ.setdefault("OMP_NUM_THREADS", str(max(1, len(os.sched_getaffinity(0)) // workers)))
    for method in METHODS:
        rounds = [(*time_burnish(options, method, [options.devices]),
                   time_burnish(options, method, [[each] for each in options.devices])[0],
                   *(time_peer(options, method) if options.peer else ())) for _ in range(options.rounds)]
        step, waiting, apart, *peer = map(median, zip(*rounds))
        print(f"{method}: {step * 1000:.0f} ms a step on {workers}, of which {waiting / step:.1%} is spent waiting for the others. "
              f"As separate runs, {apart * 1000:.0f} ms, so working together costs {1 - apart / step:.1%}.")
        if peer:
            print(f"  The peer: {peer[0] * 1000:.0f} ms, and {peer[1] * 1000:.0f} ms without summing, so {1 - peer[1] / peer[0]:.1%}.")


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("--devices", type=lambda text: text.split(","), default="cpu,cpu")
parser.add_argument("--model", default=str(ROOT / "tests/fixtures/mini-sd"))
parser.add_argument("--resolution", type=int, default=64)
parser.add_argument("--rounds", type=int, default=3)
parser.add_argument("--peer", action="store_true")
parser.add_argument("--peers-worker", help=argparse.SUPPRESS)
arguments = parser.parse_args()
peers_worker(arguments) if arguments.peers_worker else main(arguments)
