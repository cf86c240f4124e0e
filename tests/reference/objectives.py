"""Writes tests/golden/objectives.safetensors, and the heads in resources/lpips.

    objectives.py [VGG]

VGG is model.safetensors of timm/vgg16.tv_in1k, which is downloaded if it is not given.
"""

import os
import sys

import lpips
import numpy as np
import skimage
import torch
from common import MINI_SD, ROOT, load_pipeline
from diffusers import DDIMScheduler
from diffusers.training_utils import compute_snr
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file, save_file
from scipy.special import pseudo_huber

os.environ["TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"] = "1"  # The file inside `lpips` is older than the safe format.

CAPTIONS = ["one", "tree", "rain"]
TIMES = torch.tensor([30, 400, 900])
WATCHED = "conv_in.weight"  # Its gradient has come through all of the UNet.


def real_lpips(trunk_file: str) -> lpips.LPIPS:
    network = lpips.LPIPS(net="vgg", pnet_rand=True, verbose=False)  # The trunk comes from the hub, and not torchvision.
    trunk = load_file(trunk_file)
    network.net.load_state_dict({name: trunk["features." + name.split(".", 1)[1]] for name in network.net.state_dict()})
    return network.eval().requires_grad_(False)


def record_scores(network: lpips.LPIPS) -> dict[str, torch.Tensor]:
    photo = skimage.data.astronaut()
    a = photo[30:222:4, 120:376:4]
    b = (photo[32:224:4, 121:377:4] * np.array([0.9, 1, 0.8])).astype(np.uint8)
    first, second = (torch.from_numpy(each.copy()).permute(2, 0, 1)[None] / 127.5 - 1 for each in (a, b))
    distance = network(first.requires_grad_(), second).sum()
    distance.backward()
    ssim = skimage.metrics.structural_similarity(a, b, channel_axis=2, gaussian_weights=True, use_sample_covariance=False)
    return {
        "a": first.detach(),
        "b": second,
        "psnr": torch.tensor(skimage.metrics.peak_signal_noise_ratio(a, b)),
        "ssim": torch.tensor(ssim),
        "lpips": distance.detach(),
        "lpips_gradient": first.grad,
    }


def record_objectives(network: lpips.LPIPS, prediction_type: str, latents: torch.Tensor, noise: torch.Tensor) -> dict[str, torch.Tensor]:
    pipeline = load_pipeline(MINI_SD)
    scheduler = DDIMScheduler.from_config(pipeline.scheduler.config, prediction_type=prediction_type)
    scheduler.set_timesteps(1000 - 1)
    noisy = scheduler.add_noise(latents, noise, TIMES)
    target = noise if prediction_type == "epsilon" else scheduler.get_velocity(latents, noise, TIMES)
    prediction = pipeline.unet(noisy, TIMES, pipeline.encode_prompt(CAPTIONS, "cpu", 1, False)[0]).sample
    errors = torch.nn.functional.mse_loss(prediction, target, reduction="none").mean((1, 2, 3))

    snr = compute_snr(scheduler, TIMES)
    clean = torch.stack([scheduler.step(*each).pred_original_sample for each in zip(prediction, TIMES, noisy)])
    decoded = [pipeline.vae.decode(each / pipeline.vae.config.scaling_factor).sample for each in (clean, latents)]
    huber = 2 * 0.1 * (((prediction - target).square() + 0.1**2).sqrt() - 0.1).mean()
    assert np.isclose(huber.item(), 2 * pseudo_huber(0.1, (prediction - target).detach().numpy()).mean())
    losses = {
        "mse": errors.mean(),
        "huber": huber,
        "min_snr": (errors * snr.clamp(max=5) / (snr if prediction_type == "epsilon" else snr + 1)).mean(),
        "perceptual": errors.mean() + 2 * network(*decoded).mean(),
    }
    recorded = {f"{prediction_type}/errors": errors.detach()}
    for name, loss in losses.items():
        recorded[f"{prediction_type}/{name}"] = loss.detach()
        recorded[f"{prediction_type}/{name}/gradient"] = torch.autograd.grad(loss, pipeline.unet.get_parameter(WATCHED), retain_graph=True)[0]
    return recorded


network = real_lpips(sys.argv[1] if len(sys.argv) > 1 else hf_hub_download("timm/vgg16.tv_in1k", "model.safetensors"))
heads = {name: tensor.clone() for name, tensor in network.state_dict().items() if name[3].isdigit()}
save_file(heads, ROOT / "resources/lpips/model.safetensors")

torch.manual_seed(1)
latents, noise = torch.randn(2, 3, 4, 8, 8)
golden = {"latents": latents.clone(), "noise": noise.clone(), "times": TIMES, **record_scores(network)}
for kind in ("epsilon", "v_prediction"):
    golden |= record_objectives(network, kind, latents, noise)
save_file({name: tensor.contiguous() for name, tensor in golden.items()}, ROOT / "tests/golden/objectives.safetensors")
