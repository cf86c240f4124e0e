"""The random models of the stages, made when first needed and kept while the disk has room."""

import shutil
import sys
import threading
from collections import defaultdict
from pathlib import Path

from machine import GIB
from parts import ROOT, PartRun, Skipped
from sizes import DISK_GIB

SPARE_GIB = 3  # For runs and caches.
locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)


def has_room(run: PartRun, name: str) -> bool:
    return name not in DISK_GIB or shutil.disk_usage(run.kit.folder).free >= (DISK_GIB[name] + SPARE_GIB) * GIB


def model_folder(run: PartRun, name: str) -> Path:
    return run.kit.folder / "models" / name


def random_model(run: PartRun, name: str) -> Path:
    folder = model_folder(run, name)
    with locks[name]:
        if folder.exists():
            return folder
        for other in (f"{name}.partial", *DISK_GIB):
            if not has_room(run, name):
                shutil.rmtree(model_folder(run, other), ignore_errors=True)
        if not has_room(run, name):
            raise Skipped(f"The disk has no room for {name}, which takes {DISK_GIB[name]} GiB.")
        run.run(sys.executable, ROOT / "tests/benchmarks/make_model.py", name, folder)
    return folder


def large_model(run: PartRun, family: str) -> Path:
    return random_model(run, run.kit.sizes.model_prefix + family)


def make_ahead(family: str, run: PartRun) -> None:
    """Beside other work, whose model must therefore stay."""
    name = run.kit.sizes.model_prefix + family
    if not model_folder(run, name).exists() and not has_room(run, name):
        raise Skipped("It will take the place of another model when it is needed.")
    random_model(run, name)
