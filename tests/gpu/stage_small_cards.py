"""Stage 3: with only part of the VRAM free, each model trains or is refused beforehand."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from jobs import has_stepped, job_figures, large_job, memory_plan
from machine import GIB, Device
from parts import Part, PartRun, Skipped, Stage, require
from process import CommandFailed
from sizes import CONTEXT_BYTES, PRESETS, Sizes

BAD_INPUT = 2


@contextmanager
def leaving_free(device: Device, free_bytes: int) -> Iterator[dict[str, object]]:
    """This process holds the rest of the VRAM. On the CPU a budget stands in, so it yields settings for the run."""
    if not device.uuid:
        yield {"memory.budget": f"{free_bytes >> 20}MiB"}
        return
    import torch

    spare_bytes = torch.cuda.mem_get_info(device.name)[0] - free_bytes
    if spare_bytes < 0:
        raise Skipped("This GPU has less than that free.")
    held = torch.empty(spare_bytes, dtype=torch.uint8, device=device.name)
    try:
        yield {}
    finally:
        del held
        torch.cuda.empty_cache()


def record_refusal(run: PartRun, failure: CommandFailed, folder: Path) -> None:
    """A forecast that is only just too high is left to a trial, which also comes before step 1."""
    forecast, measurement = run.figures["forecast"], failure.measurement
    if forecast["fits"] or has_stepped(folder) or "memory" not in measurement.messages:
        raise failure
    if forecast["refusal"]:
        require(failure.exit_code == BAD_INPUT and measurement.peak_bytes < CONTEXT_BYTES, "It was refused only after loading weights.")
    run.figures |= {"outcome": "refused" if forecast["refusal"] else "refused by its trial", "messages": measurement.messages.splitlines()}


def train_within(family: str, free_gib: float, run: PartRun) -> None:
    folder, free_bytes = run.scratch / "run", int(free_gib * GIB)
    steps = 2 if run.kit.half_precision == "bf16" else 12  # The loss scaler skips the first few.
    with leaving_free(run.kit.device, free_bytes) as limit:
        job = large_job(run, family, {"steps": steps, "validate.draws": 1, "preview.pictures": 1, "preview.steps": 1, **limit})
        forecast = json.loads(run.burnish("plan", *job, "--json").output)
        run.figures |= {"free_bytes": free_bytes, "forecast": forecast, "forecast_bytes": forecast["memory_bytes"]}
        try:
            trained = run.burnish("train", *job, "--out", folder)
        except CommandFailed as failure:
            record_refusal(run, failure, folder)
            require(free_gib < run.kit.sizes.must_train_gib[family], "It should train in that much memory.")
            return
    outcome = "trained after running out" if "leaner plan" in trained.messages else "trained"
    run.figures |= job_figures(trained, folder, steps) | {"outcome": outcome, "plan": memory_plan(folder), "messages": trained.messages.splitlines()}
    del run.figures["first_step_at_seconds"]
    require(any(folder.glob(f"samples/step-{steps:08}/*.png")), "It left no sample of its last step.")
    require(trained.peak_bytes <= free_bytes, "It took more memory than it was left.")


def parts(sizes: Sizes) -> Stage:
    return [[Part(f"{family}-{gib:g}gib", partial(train_within, family, gib))] for family in PRESETS for gib in sizes.free_gib]
