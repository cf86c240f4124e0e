"""Runs the golden tests on full-size models with random weights. Needs 12 GiB of memory and 3 GB of disk.

    full_size.py [sd1] [sd2] [bk-sdm-tiny]
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from common import ROOT, Sample
from golden import LORA, record_model
from random_models import FULL_SIZE, save_pipeline

PUBLISHED_COUNTS = {
    "sd1": [859_520_964, 83_653_863, 123_060_480],
    "sd2": [865_910_724, 83_653_863, 340_387_840],
    "bk-sdm-tiny": [323_384_964, 83_653_863, 123_060_480],
}
SAMPLES = [Sample("a photo of a cat", "ddim", 2, 7.5, 1, 512, 512), Sample("Café!", "euler", 4, 7.5, 2, 192, 128)]

for name in sys.argv[1:] or FULL_SIZE:
    print(name, flush=True)
    with tempfile.TemporaryDirectory() as golden:
        folder = Path(golden) / name
        counts = save_pipeline(folder / "model", *FULL_SIZE[name])
        assert counts == PUBLISHED_COUNTS[name], counts
        record_model(folder / "model", folder, SAMPLES, LORA)
        environment = {**os.environ, "BURNISH_GOLDEN": golden, "QTEST_FUNCTION_TIMEOUT": "3600000"}
        for test in ("test_networks", "test_sampler", "test_step"):
            subprocess.run([ROOT / "build/tests" / test], env=environment, check=True)
