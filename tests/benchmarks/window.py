"""Measures the window: its launch, its pauses, its charts, and what it costs training. It needs xvfb and xdotool.

    xvfb-run -s "-screen 0 1280x800x24 -noreset" python3 tests/benchmarks/window.py [--rounds N] [--steps N]

Without -noreset, the X server starts afresh whenever its last client leaves, and the next launch waits for it.
"""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

BUILD = Path(__file__).resolve().parents[2] / "build"
BURNISH = BUILD / "bin/burnish"


def await_value(studio, find, pause):
    while not (value := find()):
        if studio.poll() is not None:
            raise SystemExit(f"The studio ended with code {studio.returncode}.")
        time.sleep(pause)
    return value


def window_of(process):
    search = ["xdotool", "search", "--onlyvisible", "--pid", str(process.pid)]
    return await_value(process, lambda: subprocess.run(search, capture_output=True, text=True).stdout.split(), 0.02)[0]


def launch_seconds():
    start = time.monotonic()
    with subprocess.Popen([BURNISH]) as studio:
        window_of(studio)
        seconds = time.monotonic() - start
        time.sleep(0.5)
        studio.terminate()
    return seconds


def training_seconds(run):
    """From the moment that run.yaml is written, just before its first samples, to its last checkpoint."""
    manifest = next(run.glob("checkpoints/step-*/manifest.json"))
    return manifest.stat().st_mtime - (run / "run.yaml").stat().st_mtime


def train_in_terminal(recipe, run):
    subprocess.run([BURNISH, "train", recipe, "--out", run], check=True, stderr=subprocess.DEVNULL)
    return training_seconds(run)


def train_in_window(recipe, home):
    with subprocess.Popen([BURNISH, recipe], env=os.environ | {"XDG_DATA_HOME": str(home)}) as studio:
        window = window_of(studio)
        time.sleep(4)
        subprocess.run(["xdotool", "windowfocus", "--sync", window, "key", "ctrl+Return"], check=True)
        saved = await_value(studio, lambda: list(home.glob("burnish/runs/*/checkpoints/step-*")), 1)
        studio.terminate()
    return training_seconds(saved[0].parents[1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--steps", type=int, default=60)
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ.update(XDG_DATA_HOME=name, XDG_CONFIG_HOME=name, XDG_RUNTIME_DIR=name, BURNISH_CACHE=f"{name}/cache")
        launches = [launch_seconds() for _ in range(5)]
        print(f"Launch: {statistics.median(launches):.2f} s, and at most {max(launches):.2f} s", flush=True)
        for measurement in ("pan", "train", "train", "train", "remote"):
            subprocess.run([BUILD / "tests/bench_window", measurement], check=True)

        subprocess.run([BURNISH, "example", "kanji", folder / "kanji"], check=True, stderr=subprocess.DEVNULL)
        recipe = folder / "recipe.yaml"
        recipe.write_text(f"data: kanji\nsteps: {arguments.steps}\n")
        pairs = []
        for index in range(arguments.rounds):
            pairs.append((train_in_terminal(recipe, folder / f"run{index}"), train_in_window(recipe, folder / f"home{index}")))
            print("Training: {:.1f} s in the terminal, {:.1f} s in the window".format(*pairs[-1]), flush=True)
        for summary in (statistics.median, min):
            terminal, window = map(summary, zip(*pairs))
            print(f"By the {summary.__name__}, the window takes {100 * (window / terminal - 1):+.1f} %")


if __name__ == "__main__":
    main()
