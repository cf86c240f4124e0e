"""Scanning large datasets, scrolling through one, and preparing photographs beside Pillow.

Needs a finished `./run test`, the packages of tests/reference, 3 GB of disk and five minutes.

    data.py [scale] [photos]
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from multiprocessing import Pool
from pathlib import Path
from statistics import median

import numpy as np
from PIL import Image

ROOT = Path(__file__).resolve().parents[2]
BURNISH = ROOT / "build/bin/burnish"
CORES = len(os.sched_getaffinity(0))
BUCKET = (576, 448)  # Of a 4:3 image at 512 px.


def measure(*arguments: object) -> tuple[float, float]:
    """Seconds from launch to exit, and the peak memory in MiB."""
    start = time.perf_counter()
    process = subprocess.Popen([BURNISH, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit(f"burnish {arguments} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def empty_cache() -> None:
    shutil.rmtree(os.environ["BURNISH_CACHE"], ignore_errors=True)


def blotches(random: np.random.Generator, cells: int, size: tuple[int, int]) -> Image.Image:
    return Image.fromarray(random.integers(0, 256, (cells, cells, 3), np.uint8)).resize(size, Image.Resampling.BICUBIC)


def make_small(path: Path) -> None:
    random = np.random.default_rng(int(path.stem))
    blotches(random, 8, (int(random.integers(192, 384)), int(random.integers(192, 384)))).save(path, quality=85)
    path.with_suffix(".txt").write_text(", ".join(f"tag {tag}" for tag in random.zipf(1.3, 12)))


def scale(scratch: Path) -> None:
    folder = scratch / "pictures"
    folder.mkdir()
    made = 0
    for count in (10_000, 25_000, 50_000, 100_000):
        with Pool(CORES) as pool:
            pool.map(make_small, [folder / f"{index:06}.jpg" for index in range(made, count)], 500)
        made = count
        empty_cache()
        seconds, memory = measure("data", folder, "--resolution", 512, "--json")
        again, _ = measure("data", folder, "--resolution", 512, "--json")
        print(f"{count}: {seconds:.1f} s, {1e6 * seconds / count:.0f} µs each, {memory:.0f} MiB; again {again:.1f} s", flush=True)

    seconds, memory = measure("train", "--data", folder, "--out", scratch / "run", "--set", "steps=2")
    print(f"A run of two steps on them: {seconds:.1f} s, {memory:.0f} MiB", flush=True)
    empty_cache()
    platform = {} if "DISPLAY" in os.environ else {"QT_QPA_PLATFORM": "offscreen"}
    subprocess.run([ROOT / "build/tests/bench_grid", folder], env=os.environ | platform, check=True)

    with (folder / "metadata.jsonl").open("w") as table:
        for caption in sorted(folder.glob("*.txt")):
            print(json.dumps({"file_name": caption.stem + ".jpg", "text": caption.read_text()}), file=table)
            caption.unlink()
    archive = shutil.make_archive(scratch / "pictures", "zip", folder)
    seconds, memory = measure("data", archive, "--resolution", 512, "--json")
    print(f"As a zip with a metadata.jsonl: {seconds:.1f} s, {memory:.0f} MiB", flush=True)


def make_photo(path: Path) -> None:
    """With detail at every scale, and the file size of a phone's photograph."""
    random = np.random.default_rng(int(path.stem))
    image = blotches(random, 6, (4000, 3000))
    for cells, weight in ((40, 0.3), (300, 0.2), (1500, 0.1)):
        image = Image.blend(image, blotches(random, cells, image.size), weight)
    image.save(path, quality=92)


def prepare(path: Path, tuned: bool = False) -> Image.Image:
    image = Image.open(path)
    if tuned:
        image.draft("RGB", BUCKET)
    width = round(image.width * BUCKET[1] / image.height)
    left = (width - BUCKET[0]) // 2
    return image.resize((width, BUCKET[1])).crop((left, 0, left + BUCKET[0], BUCKET[1]))


def prepare_and_drop(path: Path, tuned: bool) -> None:
    prepare(path, tuned)


def photos(scratch: Path) -> None:
    folder = scratch / "photos"
    folder.mkdir()
    paths = [folder / f"{index}.jpg" for index in range(200)]
    times: dict[str, list[float]] = {"Burnish": [], "Pillow": [], "Pillow with draft()": []}
    with Pool(CORES) as pool:
        pool.map(make_photo, paths[:10])
        for index, path in enumerate(paths[10:]):
            shutil.copy(paths[index % 10], path)
        for _ in range(3):
            empty_cache()
            times["Burnish"].append(measure("data", folder, "--resolution", 512, "--dump", scratch / "dump")[0])
            for name, tuned in (("Pillow", False), ("Pillow with draft()", True)):
                start = time.perf_counter()
                pool.starmap(prepare_and_drop, [(path, tuned) for path in paths])
                times[name].append(time.perf_counter() - start)

    print(f"{len(paths)} JPEGs of 12 megapixels and {paths[0].stat().st_size / 1e6:.1f} MB, on {CORES} cores:")
    for name, each in times.items():
        print(f"  {name}: {median(each):.1f} s, {median(each) / median(times['Burnish']):.2f} times Burnish's")
    error = np.array(Image.open(scratch / "dump/0.jpg.png"), float) - np.array(prepare(paths[0]), float)
    print(f"  The images agree at {10 * np.log10(255**2 / np.mean(error**2)):.1f} dB")


if __name__ == "__main__":
    for part in (scale, photos):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            with tempfile.TemporaryDirectory() as folder:
                os.environ["BURNISH_CACHE"] = f"{folder}/cache"
                part(Path(folder))
