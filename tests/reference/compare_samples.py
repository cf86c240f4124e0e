"""Compares `burnish sample` with diffusers on the starter, over awkward prompts and the DDIM, DDPM and Euler samplers.

    compare_samples.py [VAE]

VAE is a folder or a hub id, such as stabilityai/sd-vae-ft-mse, that is tried with mini-sd, whose latents have its four channels.
"""

import shutil
import sys
import tempfile
from pathlib import Path

from common import MINI_SD, SAMPLERS, STARTER, Sample, generate_with_burnish, generate_with_diffusers, load_pipeline, psnr, require_agreement
from golden import TEXTS
from huggingface_hub import hf_hub_download

with tempfile.TemporaryDirectory() as temporary:
    scratch = Path(temporary)
    model = shutil.copytree(MINI_SD if sys.argv[1:] else STARTER, scratch / "model")
    for vae in sys.argv[1:]:
        for name in ("config.json", "diffusion_pytorch_model.safetensors"):
            shutil.copyfile(Path(vae, name) if Path(vae).is_dir() else hf_hub_download(vae, name), model / "vae" / name)

    pipeline = load_pipeline(model)
    side = pipeline.unet.config.sample_size * pipeline.vae_scale_factor
    scores = []
    for seed, prompt in enumerate(["water", "mountain", *TEXTS]):
        for sampler in SAMPLERS:
            sample = Sample(prompt, sampler, guidance=(1.0, 2.0, 7.5)[seed % 3], seed=seed, width=side, height=side)
            scores.append(psnr(generate_with_burnish(sample, scratch, "--model", model), generate_with_diffusers(pipeline, sample)))
    require_agreement(scores)
