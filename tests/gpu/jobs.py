"""Starts a training job, and reads the run folder that it leaves."""

import json
import math
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from models import large_model
from parts import PartRun, require
from PIL import Image
from process import Measurement
from sizes import PRESETS


def as_options(settings: dict[str, object]) -> list[str]:
    return [f"--set={key}={json.dumps(value)}" for key, value in settings.items()]


def large_job(run: PartRun, family: str, settings: dict[str, object]) -> list[object]:
    """The arguments that `train` and `plan` share. The family's preset is named, since a tiny model would get another."""
    kit = run.kit
    precision = {} if kit.device.uuid else {"precision": kit.half_precision}
    return [PRESETS[family], "--model", large_model(run, family), "--data", kit.folder / "data/kanji-1024", "--devices", kit.device.name,
            *as_options({"resolution": kit.sizes.resolution, "model.adapters": [], **precision, **settings})]


def read_metrics(folder: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]


def read_steps(folder: Path) -> list[dict[str, Any]]:
    return [line for line in read_metrics(folder) if line["step"] > 0]


def has_stepped(folder: Path) -> bool:
    metrics = folder / "metrics.jsonl"
    return metrics.exists() and '"seconds"' in metrics.read_text()


def last_checkpoint(folder: Path) -> Path:
    return max((folder / "checkpoints").glob("step-*"))


def read_manifest(folder: Path) -> dict[str, Any]:
    return json.loads((last_checkpoint(folder) / "manifest.json").read_text())


def memory_plan(folder: Path) -> dict[str, Any]:
    """As the run ended, with every `auto` filled in."""
    recipe = read_manifest(folder)["recipe"]
    return {**recipe["memory"], "optimizer": recipe["optimizer"]["name"], "precision": recipe["precision"], "matmul": recipe["matmul"], "deterministic": recipe["deterministic"]}


def checked_steps(folder: Path, steps: int) -> list[dict[str, Any]]:
    lines = read_steps(folder)
    require(len(lines) == steps, f"It made {len(lines)} steps of {steps}.")
    require(not any("fault" in line for line in lines), "A step was skipped for a fault.")
    require(all(math.isfinite(line["loss"] or math.nan) for line in lines if "skipped" not in line), "A step's loss is not finite.")
    return lines


def job_figures(job: Measurement, folder: Path, steps: int) -> dict[str, Any]:
    lines = checked_steps(folder, steps)
    return {
        "step_seconds": median(line["seconds"] for line in lines[1:]),
        "first_step_at_seconds": job.milestone_seconds or job.seconds,
        "job_seconds": job.seconds,
        "peak_bytes": job.peak_bytes,
        "each_step_seconds": [round(line["seconds"], 4) for line in lines],
    }


def psnr(first: Path, second: Path) -> float:
    """In dB, and 100 for equal images."""
    a, b = (np.asarray(Image.open(each).convert("RGB"), float) / 255 for each in (first, second))
    return round(-10 * math.log10(max(np.mean((a - b) ** 2), 1e-10)), 1)
