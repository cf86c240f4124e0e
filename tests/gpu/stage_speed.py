"""Stage 2: the same short LoRA job in Burnish, and in diffusers and PEFT both eager and compiled."""

import json
import sys
from functools import partial
from pathlib import Path
from statistics import median

from jobs import has_stepped, job_figures, large_job, memory_plan, read_manifest
from models import large_model, make_ahead
from parts import Part, PartRun, Skipped, Stage, require
from process import CommandFailed
from sizes import PRESETS, Sizes
from traces import summarise_trace

KERNEL_STEPS = 4  # With each kind of kernels. The first is not counted.


def burnish_job(family: str, run: PartRun) -> None:
    sizes, folder = run.kit.sizes, run.scratch / "run"
    settings = {"steps": sizes.job_steps, "validate.every_steps": 0, "preview.pictures": 1, "preview.steps": sizes.preview_steps}
    job = run.burnish("train", *large_job(run, family, settings), "--out", folder, milestone=partial(has_stepped, folder))
    plan = memory_plan(folder)
    run.figures |= job_figures(job, folder, sizes.job_steps) | {"plan": plan, "trained_values": read_manifest(folder)["trained_values"]}
    if plan["offload_blocks"] or plan["base"] != "stored":
        run.log("There is no profile, since bench_step keeps all weights on the device as they are stored.")
        return
    trace = run.scratch / "trace.json"
    seconds = json.loads(run.run(run.kit.folder / "bin/bench_step", "kernels", folder / "run.yaml", run.kit.device.name, KERNEL_STEPS, trace).output)
    exact, fastest = median(seconds[1:KERNEL_STEPS]), median(seconds[KERNEL_STEPS + 1 :])
    run.figures |= {"deterministic_step_seconds": exact, "nondeterministic_step_seconds": fastest, "determinism_cost": round(exact / fastest - 1, 3)}
    run.figures["profile"] = summarise_trace(trace)


def peer_job(family: str, compiles: bool, run: PartRun) -> None:
    """With gradient checkpointing only if it does not fit without, as in Burnish."""
    kit, folder = run.kit, run.scratch / "run"
    command = [sys.executable, Path(__file__).with_name("peer_job.py"), large_model(run, family), kit.folder / "data/kanji-1024", folder,
               f"--device={kit.device.name}", f"--precision={kit.half_precision}", f"--resolution={kit.sizes.resolution}",
               f"--steps={kit.sizes.job_steps}", f"--preview-steps={kit.sizes.preview_steps}", *[f"--compile={kit.sizes.compile_backend}"] * compiles]
    for savings in ([], ["--gradient-checkpointing"]):
        try:
            job = run.run(*command, *savings, environment={"PYTORCH_ALLOC_CONF": "expandable_segments:True"}, milestone=partial(has_stepped, folder))
            break
        except CommandFailed as failure:
            if "OutOfMemoryError" not in failure.measurement.messages:
                raise
            run.clear_scratch()
    else:
        raise Skipped("The peer does not fit on this GPU.")
    run.figures |= job_figures(job, folder, kit.sizes.job_steps) | {"gradient_checkpointing": bool(savings)} | json.loads(job.output)
    run.figures["job_seconds"] -= run.figures.pop("profile_seconds")
    run.figures["profile"] = summarise_trace(folder / "trace.json")
    require(compiles == (run.figures["compiled_graphs"] > 0), "torch.compile did not do as it was asked.")


def parts(sizes: Sizes) -> Stage:
    """The next model is written while the peer compiles, which leaves the disk and most cores idle."""
    stage = []
    for family, following in zip(PRESETS, [*list(PRESETS)[1:], None]):
        ahead = [Part(f"make-{following}", partial(make_ahead, following))] if following else []
        stage += [[Part(f"{family}-burnish", partial(burnish_job, family))], [Part(f"{family}-eager", partial(peer_job, family, False))],
                  [Part(f"{family}-compiled", partial(peer_job, family, True)), *ahead]]
    return stage
