"""Two workers under the real torchrun, in each of its ways to meet, against one device. Needs a finished `./run build`."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TRAIN = [ROOT / "build/bin/burnish", "train", "--model", ROOT / "tests/fixtures/mini-sd", "--data", ROOT / "tests/fixtures/second-grade",
         "--devices=cpu", "--set=steps=40", "--set=batch_size=5", "--set=ema=0.99", "--set=preview.every_steps=0"]
TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--no-python"]


def losses_of(launcher: list[str]) -> list[float]:
    with tempfile.TemporaryDirectory() as run:
        subprocess.run([*launcher, *TRAIN, "--out", run], check=True)
        return [line["loss"] for line in map(json.loads, open(f"{run}/metrics.jsonl")) if "loss" in line]


alone = losses_of([])
for meeting in (["--master-addr=127.0.0.1"], ["--standalone", "--local-addr=127.0.0.1"]):
    worst = max(abs(ours / expected - 1) for ours, expected in zip(losses_of(TORCHRUN + meeting), alone, strict=True))
    print(f"{' '.join(meeting)}: the losses of {len(alone)} steps differ by at most {worst:.1e}")
    assert worst < 1e-3
