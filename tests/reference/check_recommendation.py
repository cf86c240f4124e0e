"""Teaches mini-sd four new kanji, mildly and then far too long, and compares the checkpoints that Burnish recommends.

    check_recommendation.py FOLDER [SEED]

The runs stay in FOLDER, so that their samples can be looked at.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from common import MINI_SD, ROOT, burnish

FOLDER, SEED = Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 1


def recommended_step(name: str, steps: int, every_steps: int, lr: float) -> int:
    settings = {
        "goal": "subject",
        "seed": SEED,
        "steps": steps,
        "batch_size": 4,
        "groups": [{"name": "unet", "method": "lora", "match": "unet.*", "rank": 32, "lr": lr}],
        "preview": {"every_steps": every_steps, "steps": 10, "pictures": 4, "scenes": [], "prompts": ["water", "tree", "person", "mountain"]},
        "validate.every_steps": 0,
    }
    options = (argument for key, value in settings.items() for argument in ("--set", f"{key}={json.dumps(value)}"))
    burnish("train", "--model", MINI_SD, "--data", FOLDER / "data", "--out", FOLDER / name, *options)
    health = json.loads(subprocess.check_output([ROOT / "build/bin/burnish", "health", FOLDER / name, "--json"]))
    for each in health["scores"]:
        print(f"{name}, step {each['step']}: likeness {each['likeness']:.2f}, nearness {each['nearest']:.2f}, limit {each['copy_limit']:.2f}")
    print(f"{name}: step {health['recommended']['step']}. {health['recommended']['reason']}", flush=True)
    return health["recommended"]["step"]


(FOLDER / "data").mkdir(parents=True)
for file in sorted((ROOT / "tests/fixtures/second-grade").iterdir())[:8]:
    shutil.copy(file, FOLDER / "data")
mild, overtrained = recommended_step("mild", 100, 25, 3e-4), recommended_step("overtrained", 400, 25, 1e-3)
if mild < 100 or overtrained == 400:
    raise SystemExit("Only the overtrained run should get an earlier checkpoint.")
