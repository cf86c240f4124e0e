"""Summarises a trace of PyTorch's profiler, whether Burnish or the peer recorded it."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

from parts import require

GPU_WORK = ("kernel", "gpu_memcpy", "gpu_memset")


def summarise_events(events: list[dict[str, Any]]) -> list[dict[str, Any]]:
    calls, microseconds = Counter[str](), Counter[str]()
    for event in events:
        calls[event["name"]] += 1
        microseconds[event["name"]] += event["dur"]
    return [{"name": name[:200], "calls": calls[name], "seconds": round(total / 1e6, 5)} for name, total in microseconds.most_common(25)]


def summarise_trace(file: Path, is_on_gpu: bool) -> dict[str, Any]:
    """An operator's time is on the host, and includes the operators that it calls."""
    events = json.loads(file.read_text(errors="replace"), strict=False)["traceEvents"]
    operators = [each for each in events if each.get("cat") == "cpu_op"]
    kernels = [each for each in events if each.get("cat") in GPU_WORK]
    require(bool(kernels if is_on_gpu else operators), "The profile is empty.")
    return {"operator_calls": len(operators), "kernel_launches": len(kernels), "gpu_busy_seconds": sum(each["dur"] for each in kernels) / 1e6,
            "kernels": summarise_events(kernels), "operators": summarise_events(operators)}
