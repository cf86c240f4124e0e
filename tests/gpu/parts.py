"""A stage is made of parts, each of which passes, fails or is skipped on its own."""

import json
import shutil
import sys
import threading
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from machine import Device
from process import Measurement, measure
from sizes import Sizes

ROOT = Path(__file__).resolve().parents[2]


class Skipped(Exception):
    """The part does not apply to this machine."""


class CheckFailed(Exception):
    pass


def require(condition: bool, problem: str) -> None:
    if not condition:
        raise CheckFailed(problem)


class Log:
    """Standard output and a file, line by line, from any thread."""

    def __init__(self, file: Path) -> None:
        self.streams, self.lock, self.start = (sys.stdout, file.open("a")), threading.Lock(), time.monotonic()

    def write(self, source: str, text: str) -> None:
        with self.lock:
            for stream in self.streams:
                stream.writelines(f"{time.monotonic() - self.start:6.1f} {source}: {line}\n" for line in text.splitlines())
                stream.flush()


@dataclass(frozen=True)
class Kit:
    folder: Path  # Where it is unpacked.
    device: Device
    sizes: Sizes
    log: Log
    stage_seconds: float
    reports: dict[str, dict[str, Any]] = field(default_factory=dict)  # The latest of each part, by name.

    @property
    def half_precision(self) -> str:
        return "fp16" if self.device.uuid and not self.device.has_bf16 else "bf16"


@dataclass(frozen=True)
class Part:
    name: str
    work: Callable[["PartRun"], object]
    share: float = 0.4  # Of the stage's time, so that one which hangs leaves time for the others.


@dataclass
class PartRun:
    """What a part works with. Its figures are reported even if it then fails."""

    kit: Kit
    name: str
    deadline: float
    stage_deadline: float
    environment: dict[str, str]
    figures: dict[str, Any] = field(default_factory=dict)

    @property
    def scratch(self) -> Path:
        return self.kit.folder / "scratch" / self.name

    def clear_scratch(self) -> None:
        shutil.rmtree(self.scratch, ignore_errors=True)
        self.scratch.mkdir(parents=True)

    def log(self, text: str) -> None:
        self.kit.log.write(self.name, text)

    def run(self, *command: object, environment: Mapping[str, str] = {}, milestone: Callable[[], bool] = lambda: False) -> Measurement:
        if (seconds_left := self.deadline - time.monotonic()) <= 0:
            raise TimeoutError("Its time ran out. KIT_MINUTES gives it more.")
        self.log("$ " + " ".join(map(str, command)).replace(f"{self.scratch}/", "").replace(f"{self.kit.folder}/", ""))
        caches = {name: str(self.scratch / name.lower()) for name in ("BURNISH_CACHE", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR")}
        return measure(command, {**caches, **self.environment, **environment}, self.kit.device.uuid, seconds_left, self.log, milestone)

    def burnish(self, *arguments: object, milestone: Callable[[], bool] = lambda: False) -> Measurement:
        """A user's run goes on without a fast path that fails its proof, but here that is what we want to hear of."""
        measurement = self.run(self.kit.folder / "bin/burnish", *arguments, milestone=milestone)
        self.figures.setdefault("fast_paths_off", []).extend(line for line in measurement.messages.splitlines() if "are off on this device" in line)
        return measurement


def run_part(kit: Kit, part: Part, stage_deadline: float, environment: dict[str, str]) -> dict[str, Any]:
    start = time.monotonic()
    run = PartRun(kit, part.name, min(stage_deadline, start + part.share * kit.stage_seconds), stage_deadline, environment)
    run.clear_scratch()
    try:
        require(start < stage_deadline, "The stage's time ran out before it began. It can run alone, and KIT_MINUTES gives more time.")
        part.work(run)
        require(not run.figures.get("fast_paths_off"), "A fast path was turned off.")
        outcome = {"result": "passed"}
        shutil.rmtree(run.scratch)
    except Skipped as reason:
        outcome = {"result": "skipped", "problem": str(reason)}
    except Exception as error:
        if not isinstance(error, (CheckFailed, RuntimeError, TimeoutError)):
            run.log(traceback.format_exc())
        outcome = {"result": "failed", "problem": str(error)}
    report = {"name": part.name, **outcome, "build": (kit.folder / "build.txt").read_text().strip(), "seconds": round(time.monotonic() - start, 1), **run.figures}
    run.log(json.dumps({key: value for key, value in report.items() if key not in ("name", "build", "profile", "report")}))
    return report


Stage = Sequence[Sequence[Part]]  # The parts of an inner sequence run side by side.
