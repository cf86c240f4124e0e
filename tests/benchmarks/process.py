"""Runs a command, and measures its time and peak memory."""

import math
import os
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from machine import gpu_memory

POLL_SECONDS, BACKTRACE_SECONDS, GRACE_SECONDS = 0.02, 20, 5


@dataclass(frozen=True)
class Measurement:
    seconds: float  # From launch to exit.
    milestone_seconds: float | None
    peak_bytes: int
    output: str
    messages: str


class CommandFailed(RuntimeError):
    def __init__(self, program: str, exit_code: int, measurement: Measurement) -> None:
        super().__init__(f"{program} ended with {exit_code}: {measurement.messages[-600:].strip()}")
        self.exit_code, self.measurement = exit_code, measurement


def backtrace(pid: int) -> str:
    debugger = shutil.which("gdb") or shutil.which("cuda-gdb") or shutil.which("/usr/local/cuda/bin/cuda-gdb")
    if not debugger:
        return "There is no gdb or cuda-gdb to take a backtrace."
    command = ["timeout", "-k", "1", str(BACKTRACE_SECONDS), debugger, "-nx", "-q", "-iex", "set print symbol-loading off", "-p", str(pid)]
    script = "thread apply all backtrace 40\ndetach\n"  # cuda-gdb ignores -ex when it attaches.
    return subprocess.run(command, input=script, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace").stdout


def measure(command: Sequence[object], environment: Mapping[str, str] = {}, gpu_uuid: str | None = None, limit_seconds: float = math.inf,
            log: Callable[[str], None] = lambda line: None, milestone: Callable[[], bool] = lambda: False) -> Measurement:
    """Memory is what the GPU's driver counts above the level at launch, or else what is resident.

    Standard error goes to `log` as it comes. So does a backtrace, before a command is ended for passing its limit.
    """
    def gpu_bytes() -> int:
        return gpu_memory(gpu_uuid).used if gpu_uuid else 0

    def forward(stream: IO[str]) -> None:
        for line in stream:
            messages.append(line)
            log(line.rstrip())

    messages: list[str] = []
    idle = peak = gpu_bytes()
    milestone_seconds, stopped_at = None, math.inf
    with tempfile.TemporaryFile("w+") as output:
        start = time.monotonic()
        process = subprocess.Popen(list(map(str, command)), stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.PIPE, text=True,
                                   errors="replace", env={**os.environ, **environment})
        reader = threading.Thread(target=forward, args=[process.stderr], daemon=True)
        reader.start()
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            seconds = time.monotonic() - start
            peak = max(peak, gpu_bytes())
            if milestone_seconds is None and milestone():
                milestone_seconds = seconds
            if seconds > stopped_at + GRACE_SECONDS:  # `burnish train` defers SIGTERM.
                os.kill(process.pid, signal.SIGKILL)
            elif seconds > limit_seconds and stopped_at == math.inf:
                log(backtrace(process.pid))
                os.kill(process.pid, signal.SIGTERM)
                stopped_at = time.monotonic() - start
            time.sleep(POLL_SECONDS)
        seconds = time.monotonic() - start
        process.returncode = os.waitstatus_to_exitcode(ended[1])
        reader.join(GRACE_SECONDS)  # Its children may hold the pipe open.
        output.seek(0)
        measurement = Measurement(seconds, milestone_seconds, peak - idle if gpu_uuid else ended[2].ru_maxrss << 10, output.read(), "".join(messages))
    program = Path(str(command[0])).name
    if stopped_at < math.inf:
        raise TimeoutError(f"{program} was stopped at its limit of {limit_seconds:.0f} s.")
    if process.returncode != 0:
        raise CommandFailed(program, process.returncode, measurement)
    return measurement
