"""Stage 2: the same short LoRA job in Burnish, and in diffusers and PEFT both eager and compiled."""

import json
import shutil
import sys
from functools import partial
from pathlib import Path
from statistics import median

from jobs import has_stepped, job_figures, large_job, memory_plan, read_manifest
from machine import GIB, gpu_memory
from models import large_model, make_ahead
from parts import Part, PartRun, Skipped, Stage, require
from process import CommandFailed
from sizes import DISK_GIB, PRESETS, RANKS, Sizes
from traces import summarise_trace

MATMULS = {"sdxl": [], "klein": ["int8", "fp8"]}  # The 8-bit ones that are timed too.
KERNEL_STEPS = 4  # With each kind of kernels. The first is not counted.


def torch_capability(device: str) -> tuple[int, int]:
    import torch

    return torch.cuda.get_device_capability(device)


def burnish_job(family: str, matmul: str, run: PartRun) -> None:
    sizes, folder = run.kit.sizes, run.scratch / "run"
    if matmul == "fp8" and run.kit.device.uuid and torch_capability(run.kit.device.name) < (8, 9):
        raise Skipped("This GPU has no fp8.")
    settings = {"matmul": matmul, "steps": sizes.job_steps, "validate.every_steps": 0, "preview.pictures": 1, "preview.steps": sizes.preview_steps}
    job = run.burnish("train", *large_job(run, family, settings), "--out", folder, milestone=partial(has_stepped, folder))
    plan = memory_plan(folder)
    run.figures |= job_figures(job, folder, sizes.job_steps) | {"plan": plan, "trained_values": read_manifest(folder)["trained_values"]}
    if matmul != "auto":
        return
    trace = run.scratch / "trace.json"
    seconds = json.loads(run.run(run.kit.folder / "bin/bench_step", "kernels", folder / "run.yaml", run.kit.device.name, KERNEL_STEPS, trace).output)
    exact, fastest = median(seconds[1:KERNEL_STEPS]), median(seconds[KERNEL_STEPS + 1 :])
    run.figures |= {"deterministic_step_seconds": exact, "nondeterministic_step_seconds": fastest, "determinism_cost": round(exact / fastest - 1, 3)}
    run.figures["profile"] = summarise_trace(trace, bool(run.kit.device.uuid))


def peer_job(family: str, compiles: bool, run: PartRun) -> None:
    """With gradient checkpointing only if it does not fit without, as in Burnish."""
    kit, folder = run.kit, run.scratch / "run"
    if kit.device.uuid and DISK_GIB[family] * GIB > gpu_memory(kit.device.uuid).free:
        raise Skipped("The peer's weights do not fit on this GPU.")
    command = [sys.executable, Path(__file__).with_name("peer_job.py"), large_model(run, family), kit.folder / "data/kanji-1024", folder,
               f"--device={kit.device.name}", f"--precision={kit.half_precision}", f"--resolution={kit.sizes.resolution}",
               f"--steps={kit.sizes.job_steps}", f"--preview-steps={kit.sizes.preview_steps}", f"--rank={RANKS[family]}",
               *[f"--compile={kit.sizes.compile_backend}"] * compiles]
    eager_needed_it = compiles and kit.reports.get(f"{family}-eager", {}).get("gradient_checkpointing")
    for savings in [["--gradient-checkpointing"]] if eager_needed_it else [[], ["--gradient-checkpointing"]]:
        try:
            job = run.run(*command, *savings, environment={"PYTORCH_ALLOC_CONF": "expandable_segments:True"}, milestone=partial(has_stepped, folder))
            break
        except CommandFailed as failure:
            if "OutOfMemoryError" not in failure.measurement.messages:
                raise
            shutil.rmtree(folder)
    else:
        raise Skipped("The peer does not fit on this GPU.")
    run.figures |= job_figures(job, folder, kit.sizes.job_steps) | {"gradient_checkpointing": bool(savings)} | json.loads(job.output)
    run.figures["job_seconds"] -= run.figures.pop("profile_seconds")
    run.figures["profile"] = summarise_trace(folder / "trace.json", bool(kit.device.uuid))
    require(compiles == (run.figures["compiled_graphs"] > 0), "torch.compile did not do as it was asked.")
    if ours := kit.reports.get(f"{family}-burnish", {}).get("trained_values"):
        require(ours == run.figures["trained_values"], f"It trains other layers than Burnish, which has {ours} parameters.")


def parts(sizes: Sizes) -> Stage:
    """A timed part has the machine to itself. Compiling takes longest, so it comes last, where a lack of time costs least."""
    timed = []
    for family in PRESETS:  # One after another, since the disk may not hold them all.
        timed += [Part(f"{family}-burnish", partial(burnish_job, family, "auto")), Part(f"{family}-eager", partial(peer_job, family, False))]
        timed += [Part(f"{family}-{matmul}", partial(burnish_job, family, matmul)) for matmul in MATMULS.get(family, ["int8"])]
    compiled = [Part(f"{family}-compiled", partial(peer_job, family, True)) for family in PRESETS]
    return [[Part(f"make-{family}", partial(make_ahead, family)) for family in PRESETS], *([part] for part in timed + compiled)]
