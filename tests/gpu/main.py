"""Tests and measures Burnish on a GPU. docs/gpu-kit.md describes the stages."""

import argparse
import json
import os
import sys
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import asdict
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import stage_small_cards
import stage_speed
import stage_training
from machine import gpu_memory, probe_device
from parts import ROOT, Kit, Log, Stage, run_part
from sizes import CONTEXT_BYTES, ON_CPU, ON_GPU, Sizes
from summary import summary_table

STAGES = {"1": stage_training.parts, "2": stage_speed.parts, "3": stage_small_cards.parts}


def select(stage: Stage, patterns: list[str]) -> Stage:
    groups = [[part for part in group if any(fnmatch(part.name, f"{each}*") for each in patterns or [""])] for group in stage]
    return [group for group in groups if group]


def parts_at_once(kit: Kit) -> int:
    cores = len(os.sched_getaffinity(0))
    return max(1, min(cores, gpu_memory(kit.device.uuid).free // CONTEXT_BYTES)) if kit.device.uuid else cores


def earlier_reports(file: Path, header: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Those of the same stage on the same device, so that running one part again keeps the others."""
    earlier = json.loads(file.read_text()) if file.exists() else {}
    is_comparable = all(earlier.get(key) == value for key, value in json.loads(json.dumps(header)).items())
    return {each["name"]: each for each in earlier["parts"]} if is_comparable else {}


def run_groups(kit: Kit, stage: Stage, deadline: float) -> Iterator[dict[str, Any]]:
    for group in stage:
        environment = {"OMP_NUM_THREADS": "1"} if len(group) > 3 else {}
        pool = ThreadPoolExecutor(parts_at_once(kit))
        try:
            yield from (each.result() for each in as_completed([pool.submit(run_part, kit, part, deadline, environment) for part in group]))
        finally:
            pool.shutdown(cancel_futures=True)  # After Ctrl-C.


def run_stage(kit: Kit, number: str, stage: Stage, deadline: float, file: Path) -> bool:
    """The file is rewritten after each part, so that a kill loses little."""
    start, reports = time.monotonic(), []
    header = {"stage": int(number), "device": kit.device.product, "sizes": asdict(kit.sizes)}
    kit.reports.clear()
    kit.reports.update(earlier_reports(file, header))
    for report in run_groups(kit, stage, deadline):
        reports.append(report)
        kit.reports[report["name"]] = report
        file.write_text(json.dumps({**header, "parts": list(kit.reports.values())}, indent=1) + "\n")

    for line in summary_table(kit.reports.values()):
        kit.log.write(f"stage {number}", line)
    counts = Counter(each["result"] for each in reports)
    tally = ", ".join(f"{counts[result]} {result}" for result in ("passed", "failed", "skipped"))
    kit.log.write(f"stage {number}", f"{tally}, in {time.monotonic() - start:.0f} s on {kit.device.product}. The figures are in {file}.")
    return counts["failed"] == 0 and counts["passed"] > 0


def chosen_stages(stage: str, patterns: list[str], sizes: Sizes) -> dict[str, Stage]:
    stages = {number: select(parts(sizes), patterns) for number, parts in STAGES.items() if stage in (number, "all")}
    return {number: groups for number, groups in stages.items() if groups}


def main() -> int:
    parser = argparse.ArgumentParser(prog="build/gpu-kit/run", description=__doc__)
    parser.add_argument("stage", choices=[*STAGES, "all"], help="1: training, 2: speed, 3: low VRAM")
    parser.add_argument("parts", nargs="*", metavar="PART", help="only the parts whose names start so; * stands for anything")
    parser.add_argument("--cpu", action="store_true", help="a dry run on the CPU, with tiny models")
    parser.add_argument("--list", action="store_true", help="only name the parts")
    parser.add_argument("--out", type=Path, default=ROOT / "build/gpu-report", help="the folder for the log and the JSON files")
    options = parser.parse_intermixed_args()
    sizes = ON_CPU if options.cpu else ON_GPU
    if unknown := [each for each in options.parts if not chosen_stages(options.stage, [each], sizes)]:
        parser.error(f"no part starts with {unknown[0]}; --list names them")
    stages = chosen_stages(options.stage, options.parts, sizes)
    if options.list:
        print(*(part.name for stage in stages.values() for group in stage for part in group), sep="\n")
        return 0

    start = time.monotonic()
    if options.cpu:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    device = probe_device(None)
    if not options.cpu and not device.uuid:
        parser.error("PyTorch finds no GPU here; --cpu makes a dry run without one")
    options.out.mkdir(parents=True, exist_ok=True)
    os.environ["BURNISH_DINOV2"] = "none"  # The kit needs no network, and the peer scores nothing.
    stage_seconds, all_seconds = (float(os.environ[name]) for name in ("KIT_STAGE_SECONDS", "KIT_SECONDS"))
    kit = Kit(Path(os.environ["KIT_FOLDER"]), device, sizes, Log(options.out / "log.txt"), stage_seconds)
    results = [run_stage(kit, number, stage, min(time.monotonic() + stage_seconds, start + all_seconds), options.out / f"stage-{number}.json")
               for number, stage in stages.items()]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
