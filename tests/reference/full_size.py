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
from random_models import SD1_SCHEDULER, SD2_SCHEDULER, save_pipeline, vae_shape

VAE = vae_shape((128, 256, 512, 512), layers_per_block=2)
SD1 = {"sample_size": 64, "cross_attention_dim": 768}
SD2 = {"sample_size": 96, "cross_attention_dim": 1024, "attention_head_dim": (5, 10, 20, 20), "use_linear_projection": True}
BK_SDM_TINY = {
    **SD1,
    "block_out_channels": (320, 640, 1280),
    "down_block_types": ["CrossAttnDownBlock2D"] * 3,
    "up_block_types": ["CrossAttnUpBlock2D"] * 3,
    "layers_per_block": 1,
    "mid_block_type": None,
}
CLIP_L = {"hidden_size": 768, "intermediate_size": 3072, "num_hidden_layers": 12, "num_attention_heads": 12}
CLIP_H = {"hidden_size": 1024, "intermediate_size": 4096, "num_hidden_layers": 23, "num_attention_heads": 16, "hidden_act": "gelu"}
MODELS = {
    "sd1": (SD1, VAE, CLIP_L, SD1_SCHEDULER, False),
    "sd2": (SD2, VAE, CLIP_H, SD2_SCHEDULER, True, "1GB"),
    "bk-sdm-tiny": (BK_SDM_TINY, VAE, CLIP_L, SD1_SCHEDULER, False),
}
PUBLISHED_COUNTS = {
    "sd1": [859_520_964, 83_653_863, 123_060_480],
    "sd2": [865_910_724, 83_653_863, 340_387_840],
    "bk-sdm-tiny": [323_384_964, 83_653_863, 123_060_480],
}
SAMPLES = [Sample("a photo of a cat", "ddim", 2, 7.5, 1, 512, 512), Sample("Café!", "euler", 4, 7.5, 2, 192, 128)]

for name in sys.argv[1:] or MODELS:
    print(name, flush=True)
    with tempfile.TemporaryDirectory() as golden:
        folder = Path(golden) / name
        counts = save_pipeline(folder / "model", *MODELS[name])
        assert counts == PUBLISHED_COUNTS[name], counts
        record_model(folder / "model", folder, SAMPLES, LORA)
        environment = {**os.environ, "BURNISH_GOLDEN": golden, "QTEST_FUNCTION_TIMEOUT": "3600000"}
        for test in ("test_networks", "test_sampler", "test_step"):
            subprocess.run([ROOT / "build/tests" / test], env=environment, check=True)
