"""Stage 3: with only part of the GPU's memory free, each model trains or is refused beforehand."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from jobs import job_figures, large_job, memory_plan
from machine import GIB, Device
from parts import Part, PartRun, Skipped, Stage, require
from process import CommandFailed
from sizes import CONTEXT_BYTES, PRESETS, Sizes

STEPS, BAD_INPUT = 2, 2


@contextmanager
def leaving_free(device: Device, free_bytes: int) -> Iterator[dict[str, object]]:
    """This process holds the rest of a GPU's memory. On the CPU a budget stands in, so it yields settings for the run."""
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


def train_within(family: str, free_gib: float, run: PartRun) -> None:
    folder, free_bytes = run.scratch / "run", int(free_gib * GIB)
    with leaving_free(run.kit.device, free_bytes) as limit:
        job = large_job(run, family, {"steps": STEPS, "validate.draws": 1, "preview.pictures": 1, "preview.steps": 1, **limit})
        forecast = json.loads(run.burnish("plan", *job, "--json").output)
        run.figures |= {"free_bytes": free_bytes, "forecast": forecast}
        try:
            trained = run.burnish("train", *job, "--out", folder)
        except CommandFailed as failure:
            refusal = failure.measurement
            if failure.exit_code != BAD_INPUT or "memory" not in refusal.messages:
                raise
            run.figures["refusal"] = refusal.messages.splitlines()
            require(not forecast["fits"], "It was refused, though `burnish plan` said that it fits.")
            require(refusal.peak_bytes < CONTEXT_BYTES, "It was refused only after loading weights.")
            return
    run.figures |= job_figures(trained, folder, STEPS) | {"plan": memory_plan(folder), "messages": trained.messages.splitlines()}
    del run.figures["first_step_at_seconds"]
    require(trained.peak_bytes <= free_bytes, "It took more memory than it was left.")


def parts(sizes: Sizes) -> Stage:
    """The model that stage 2 used last comes first, since the disk may not hold all three."""
    return [[Part(f"{family}-{gib:g}gib", partial(train_within, family, gib))] for family in reversed(PRESETS) for gib in sizes.free_gib]
