"""The random models of the stages, made when first needed and kept while the disk has room."""

import os
import shutil
import sys
import threading
import time
from collections import defaultdict
from pathlib import Path

from machine import GIB
from parts import ROOT, PartRun, Skipped, require
from sizes import DISK_GIB

SPARE_GIB = 3  # For runs and caches.
locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
unfinished: set[str] = set()  # Being written, or failed.


def has_room(run: PartRun, name: str) -> bool:
    needed_gib = sum(DISK_GIB.get(each, 0) for each in {name, *unfinished}) + SPARE_GIB
    return name not in DISK_GIB or shutil.disk_usage(run.kit.folder).free >= needed_gib * GIB


def model_folder(run: PartRun, name: str) -> Path:
    return run.kit.folder / "models" / name


def write_model(run: PartRun, name: str) -> None:
    """It takes the stage's time and not the part's, and is on the disk before anything is timed."""
    seconds_left, run.deadline = run.deadline - time.monotonic(), run.stage_deadline
    run.run(sys.executable, ROOT / "tests/benchmarks/make_model.py", name, model_folder(run, name))
    os.sync()
    unfinished.remove(name)
    run.deadline = min(run.stage_deadline, time.monotonic() + seconds_left)


def random_model(run: PartRun, name: str, may_evict: bool = True) -> Path:
    with locks[name]:
        if not model_folder(run, name).exists():
            require(name not in unfinished, f"An earlier part failed to make {name}.")
            with locks["disk"]:
                for other in (f"{name}.partial", *DISK_GIB) if may_evict else ():
                    if not has_room(run, name):
                        shutil.rmtree(model_folder(run, other), ignore_errors=True)
                if not has_room(run, name):
                    raise Skipped(f"The disk has no room for {name}, which takes {DISK_GIB[name]} GiB.")
                unfinished.add(name)
            write_model(run, name)
    return model_folder(run, name)


def large_model(run: PartRun, family: str) -> Path:
    return random_model(run, run.kit.sizes.model_prefix + family)


def make_ahead(family: str, run: PartRun) -> None:
    """Beside other models, which must stay. Without room, it takes the place of one when it is needed."""
    random_model(run, run.kit.sizes.model_prefix + family, may_evict=False)
