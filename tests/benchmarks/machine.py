"""The device that a benchmark runs on: what it is, and how much of its VRAM is in use."""

import ctypes
import json
import re
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

GIB = 1 << 30


@dataclass(frozen=True)
class Device:
    name: str  # As --devices takes it.
    product: str
    torch_version: str
    has_bf16: bool
    uuid: str | None = None  # Only a GPU has one. NVML may number the GPUs otherwise than CUDA does.


@dataclass(frozen=True)
class GpuMemory:
    total: int
    free: int
    used: int


def probe_device(name: str | None) -> Device:
    """By default a GPU if there is one. Asked in another process, since a child's peak memory starts at its parent's."""
    return Device(**json.loads(subprocess.check_output([sys.executable, __file__, name or ""], timeout=120)))


@cache
def nvml() -> ctypes.CDLL:
    library = ctypes.CDLL("libnvidia-ml.so.1")
    library.nvmlInit_v2()
    return library


def gpu_memory(uuid: str) -> GpuMemory:
    handle, counts = ctypes.c_void_p(), (ctypes.c_uint64 * 3)()
    if status := nvml().nvmlDeviceGetHandleByUUID(uuid.encode(), ctypes.byref(handle)) or nvml().nvmlDeviceGetMemoryInfo(handle, counts):
        raise RuntimeError(f"NVML answers {status} for the memory of {uuid}.")
    return GpuMemory(*counts)


def describe_device(name: str) -> Device:
    import torch

    name = name or ("cuda:0" if torch.cuda.is_available() else "cpu")
    if name == "cpu":
        processor = Path("/proc/cpuinfo").read_text()
        return Device(name, re.findall("model name\t: (.*)", processor)[0], torch.__version__, bool(re.search("avx512_bf16|amx_bf16", processor)))
    properties = torch.cuda.get_device_properties(name)
    return Device(name, properties.name, torch.__version__, properties.major >= 8, f"GPU-{properties.uuid}")


if __name__ == "__main__":
    print(json.dumps(vars(describe_device(sys.argv[1]))))
