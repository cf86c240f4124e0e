"""Reads a run with TensorBoard's own reader, and compares what it returns with the run's files.

    python check_tensorboard.py RUN
"""

import json
import struct
import sys
from pathlib import Path

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator


def as_float32(value):
    return struct.unpack("f", struct.pack("f", value))[0]


def expected_scalars(run):
    scalars = {}
    holds_out = any(each["held_out"] for each in json.loads((run / "data.json").read_text())["pictures"])
    val_tag = "loss/validation" if holds_out else "loss/fixed_noise"
    for line in map(json.loads, (run / "metrics.jsonl").read_text().splitlines()):
        values = {"loss/training": line.get("loss"), val_tag: line.get("val_loss"), "lr": line.get("lr")}
        for name, group in line.get("groups", {}).items():
            values |= {f"gradient_norm/{name}": group["grad_norm"], f"update_ratio/{name}": group["update_ratio"]}
        for tag, value in values.items():
            if value is not None:
                scalars.setdefault(tag, []).append((line["step"], value))
    for file in sorted(run.glob("samples/*/scores.json")):
        scores = json.loads(file.read_text())["scores"]
        for name in ("psnr", "ssim"):
            mean = sum(each[name] for each in scores) / len(scores)
            scalars.setdefault(f"scores/{name}", []).append((step_of(file), mean))
    return scalars


def step_of(file):
    return int(file.parent.name.removeprefix("step-"))


def main():
    run = Path(sys.argv[1])
    board = EventAccumulator(str(run / "tensorboard"), size_guidance={"scalars": 0, "images": 0}).Reload()

    scalars = expected_scalars(run)
    for tag, points in scalars.items():
        found = board.Scalars(tag)
        assert [event.step for event in found] == [step for step, _ in points], tag
        for event, (_, value) in zip(found, points):
            assert abs(event.value - as_float32(value)) <= 1e-3 * abs(value), (tag, event, value)

    images = [(f"samples/{int(file.stem):02}", step_of(file), file) for file in run.glob("samples/*/*.png")]
    images += [(f"targets/{int(file.stem):02}", 0, file) for file in run.glob("targets/*.png")]
    for tag, step, file in images:
        (event,) = [event for event in board.Images(tag) if event.step == step]
        png = file.read_bytes()
        assert event.encoded_image_string == png, file
        assert (event.width, event.height) == struct.unpack(">II", png[16:24]), file
    print(f"{sum(map(len, scalars.values()))} values of {len(scalars)} scalars and {len(images)} images agree.")


if __name__ == "__main__":
    main()
