"""Burnish beside diffusers and PEFT: time and peak memory. `./run bench` installs what this needs, and runs it.

The jobs are lora, full, sample, flow (FLUX.2 klein), flux3, z-image, anima, krea2, qwen21, mini, picture and operators, which
counts and does not time. The peer's full step needs 16 GiB. The others run only if they are named, and have no peer: job (a whole
default run, of SDXL on a GPU and of SD 1.5 at 256 px on a CPU), fit-sdxl (a LoRA at 1024 px in 7 GiB), fit-full (a full SD 1.5
fine-tune in 10 GiB), fit-klein (a FLUX.2 klein LoRA at 512 px in 10 GiB; 16 GB of disk), the same as fit-flux3 and fit-z-image
(8 GiB; 21 GB each), fit-anima (6 GiB; 6 GB), fit-qwen21 (10 GiB; 33 GB) and fit-krea2 (12 GiB; 35 GB), and fit-flux (a FLUX.1
LoRA on NF4 in 12 GiB; 34 GB).
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

from machine import GIB, probe_device
from process import measure

ROOT = Path(__file__).resolve().parents[2]
BURNISH, STEP, PEER = ROOT / "build/bin/burnish", ROOT / "build/tests/bench_step", Path(__file__).with_name("peer_step.py")
MINI_SD = ROOT / "tests/fixtures/mini-sd"
BUDGET_GIB = {"flux3": 8, "z-image": 8, "anima": 6, "krea2": 12, "qwen21": 10}  # Of each one's fit job.
FLOW_JOBS = {"flow": "short-klein"} | {name: f"short-{name}" for name in BUDGET_GIB}  # With their models.
TUNED_ALLOCATOR = {"LD_PRELOAD": "libtcmalloc_minimal.so.4", "TCMALLOC_RELEASE_RATE": "0"}


@dataclass
class Result:
    seconds: list[float]
    peak_bytes: int
    output: str = ""
    messages: str = ""


def random_model(name: str) -> Path:
    """At full width, in half precision."""
    folder = ROOT / "build/bench" / name
    if not folder.exists():
        print(f"Making {folder}", file=sys.stderr)
        subprocess.run([sys.executable, PEER.with_name("make_model.py"), name, folder], check=True)
    return folder


def run_measured(command: list, environment: dict[str, str] = {}) -> Result:
    run = measure(command, environment, device.uuid)
    return Result([run.seconds], run.peak_bytes, run.output, run.messages)


def steps(program: list, job: str, model: Path, batch: int, count: int, *more: str) -> Result:
    """Without the first fifth of the steps, and at least the first. `more` is the peer's mode, or Burnish's settings."""
    is_tuned_peer = PEER in program and more
    result = run_measured([*program, job, model, options.device, options.precision, batch, count, *more], TUNED_ALLOCATOR if is_tuned_peer else {})
    return Result(json.loads(result.output)[max(1, count // 5) :], result.peak_bytes)


def count_operators() -> None:
    model = random_model("narrow-sdxl")
    theirs = int(measure([sys.executable, PEER, "operators", model]).output)
    print(f"{'operators':11}{'peer':19}{theirs:8}", flush=True)
    for optimizer in ("adamw", "adamw8bit"):
        ours, _ = json.loads(measure([STEP, "lora", model, "standin", "bf16", 1, 1, f"optimizer={optimizer}"]).output)
        print(f"{'operators':11}{f'Burnish, {optimizer}':19}{ours:8}  {ours / theirs:.2f} of the peer's", flush=True)


def time_whole_job() -> None:
    """From an empty cache, with every default, and beside its forecast."""
    on_cpu = options.device == "cpu"
    arguments = ["--model", random_model("sd1" if on_cpu else "sdxl"), "--data", ROOT / "tests/fixtures/second-grade", "--devices", options.device]
    arguments += ["--set=resolution=256", "--set=preview.size=256"] if on_cpu else []
    plan = json.loads(run_measured([BURNISH, "plan", *arguments, "--json"]).output)
    with tempfile.TemporaryDirectory(dir=ROOT / "build/bench") as folder:
        [total] = run_measured([BURNISH, "train", *arguments, "--out", f"{folder}/run"], {"BURNISH_CACHE": f"{folder}/cache"}).seconds
        in_steps = sum(json.loads(line).get("seconds", 0) for line in Path(folder, "run/metrics.jsonl").open())
    forecast = plan["steps"] * plan["step_seconds"] + plan["overhead_seconds"]
    for name, seconds, overhead in (("Burnish", total, total - in_steps), ("its forecast", forecast, plan["overhead_seconds"])):
        print(f"{'job':11}{name:19}{seconds:8.0f} s, of which {overhead / seconds:.0%} is not in steps", flush=True)


def train(model: Path, *settings: str) -> Result:
    """A whole run, from an empty cache to its checkpoint."""
    with tempfile.TemporaryDirectory(dir=ROOT / "build/bench") as name:
        folder = Path(name)
        (folder / "pictures").mkdir()
        shutil.copy(min((ROOT / "tests/fixtures/second-grade").glob("*.png")), folder / "pictures")
        every = [f"precision={options.precision}", "batch_size=1", "validate.draws=1", "preview.pictures=1", "preview.steps=1", *settings]
        result = run_measured([BURNISH, "train", "--model", model, "--data", folder / "pictures", "--out", folder / "run", "--devices", options.device,
                        *(f"--set={each}" for each in every)], {"BURNISH_CACHE": str(folder / "cache")})
        lines = [json.loads(line) for line in (folder / "run/metrics.jsonl").open()]
    plan = " ".join(re.findall("^(?:It should take|Lossy savings:) .*", result.messages, re.MULTILINE))
    return Result([line["seconds"] for line in lines if line["step"] > 1] or [lines[-1]["seconds"]], result.peak_bytes, messages=plan)


def implementations(job: str, scratch: Path) -> dict[str, Callable[[], Result]]:
    count = 3 if options.device == "cpu" else 30
    if job == "fit-sdxl":
        return {"Burnish in 7 GiB": partial(train, random_model("sdxl"), "memory.budget=7GiB", "steps=2")}
    if job == "fit-full":
        return {"Burnish in 10 GiB": partial(train, random_model("sd1"), "memory.budget=10GiB", "steps=2", "goal=full")}
    one_step = ["resolution=512", "steps=1", "validate.every_steps=0"]
    if job == "fit-klein":
        return {"Burnish in 10 GiB": partial(train, random_model("klein"), "memory={budget: 10GiB, base: stored}", "preview.guidance=1", *one_step)}
    if job.startswith("fit-") and (gib := BUDGET_GIB.get(name := job.removeprefix("fit-"))):
        return {f"Burnish in {gib} GiB": partial(train, random_model(name), f"memory.budget={gib}GiB", "model.adapters=[]", "preview.guidance=1", *one_step)}
    if job == "fit-flux":
        return {"Burnish in 12 GiB": partial(train, random_model("flux1"), "memory={budget: 12GiB, base: nf4}", "preview.every_steps=0", *one_step)}
    if job == "picture":
        sample_options = ["--prompt", "water", "--steps", 20, "--guidance", 2, "--seed", 1, "--sampler", "ddim", "--devices", options.device]
        return {"peer, as shipped": partial(run_measured, [sys.executable, PEER, job, MINI_SD, options.device, scratch / "peer.png"]),
                "Burnish": partial(run_measured, [BURNISH, "sample", "--model", MINI_SD, "--out", scratch / "ours.png", "--precision", "fp32", *sample_options])}
    work = ("full", MINI_SD, 8, 100) if job == "mini" else (job, random_model(FLOW_JOBS.get(job, "sd1")), 1, count)
    sides = {"peer, as shipped": partial(steps, [sys.executable, PEER], *work), "Burnish": partial(steps, [STEP], *work),
             **{f"peer, {mode}": partial(steps, [sys.executable, PEER], *work, mode) for mode in ("tuned", "compiled")}}
    if job in FLOW_JOBS:
        sides["Burnish, int8"] = partial(steps, [STEP], *work, "matmul=int8", "memory.base=int8")
    if job == "lora":
        sides["Burnish in 3 GiB"] = partial(train, random_model("sd1"), "memory.budget=3GiB", f"steps={count}")
    return sides


def compare(job: str, sides: dict[str, Callable[[], Result]]) -> None:
    results = {name: [] for name in sides}
    for _ in range(1 if job.startswith("fit") else options.rounds):
        for name, run in sides.items():
            try:
                results[name].append(run())
            except RuntimeError as error:
                print(f"{job}, {name}: {error}", flush=True)
                if "peer" not in name:  # The peer may just need more memory than there is.
                    sys.exit(1)
    times = {name: [seconds for each in rounds for seconds in each.seconds] for name, rounds in results.items() if rounds}
    for name, seconds in times.items():
        ratios = [f"{median(times[peer]) / median(seconds):.2f}x the {peer}" for peer in times if "peer" in peer and "peer" not in name]
        peak = max(each.peak_bytes for each in results[name]) / GIB
        print(f"{job:11}{name:19}{median(seconds):8.3f} s ({min(seconds):.3f} to {max(seconds):.3f}){peak:7.2f} GiB  {'; '.join(ratios)}", flush=True)
        if " GiB" in name:
            print(f"{'':11}{results[name][0].messages}", flush=True)


JOBS = ["lora", "full", "sample", *FLOW_JOBS, "mini", "picture", "operators"]
WITHOUT_ROUNDS = {"operators": count_operators, "job": time_whole_job}
parser = argparse.ArgumentParser(prog="./run bench", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("jobs", nargs="*", metavar="JOB")
parser.add_argument("--rounds", type=int, default=2, help="how often each side takes its turn")
parser.add_argument("--device", help="cpu or cuda:N; by default a GPU if there is one")
parser.add_argument("--precision", choices=["fp32", "bf16", "fp16"], help="by default bf16 where the processor has it")
options = parser.parse_args()
if unknown := set(options.jobs) - {*JOBS, "job", "fit-sdxl", "fit-full", "fit-klein", "fit-flux", *(f"fit-{name}" for name in BUDGET_GIB)}:
    parser.error(f"there is no job {unknown.pop()}")

os.environ.setdefault("PYTORCH_ALLOC_CONF", "expandable_segments:True")  # For every side.
device = probe_device(options.device)
options.device, options.precision = device.name, options.precision or ("bf16" if device.has_bf16 else "fp32")
flops = json.loads(run_measured([STEP, "rate", "starter", options.device, options.precision, 1, 1]).output)[0]
print(f"PyTorch {device.torch_version} on {options.device} in {options.precision}, where matrix products run at {flops / 1e9:.0f} GFLOP/s", flush=True)
(ROOT / "build/bench").mkdir(exist_ok=True)
with tempfile.TemporaryDirectory() as images:
    for each_job in options.jobs or JOBS:
        if each_job in WITHOUT_ROUNDS:
            WITHOUT_ROUNDS[each_job]()
        else:
            compare(each_job, implementations(each_job, Path(images)))
