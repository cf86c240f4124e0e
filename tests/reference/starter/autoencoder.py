"""`autoencoder.py DIR` trains the starter's autoencoder on one core, and saves it there.

It has TAESD's design. With no norms and no attention, that keeps colours true, and can learn from small crops.
"""

import sys

import numpy as np
import torch
from diffusers import AutoencoderTiny
from images import SIDE, draw_many
from torch.nn.functional import l1_loss, mse_loss

STEPS = 7000
BATCH = 8
CROP = 32
LATENT_NOISE = 0.06  # Of the latents' spread: the decoder must forgive a denoiser's small errors.


def draw_crop(images: torch.Tensor) -> torch.Tensor:
    """Half of them touch an edge on each axis. Colours are swapped about, and often more vivid."""
    top, left = torch.randint(-CROP // 2, SIDE - CROP // 2, (2,)).clamp(0, SIDE - CROP)
    pixels = images[torch.randint(len(images), ()), torch.randperm(3), top : top + CROP, left : left + CROP] / 127.5 - 1
    return torch.lerp(pixels.mean(0), pixels, 0.8 + 2 * torch.rand(()) ** 2).clamp(-1, 1)


def train(vae: AutoencoderTiny, images: torch.Tensor) -> None:
    optimizer = torch.optim.AdamW(vae.parameters(), betas=(0.9, 0.99), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 2e-3, total_steps=STEPS, pct_start=0.03, cycle_momentum=False)
    errors = []
    for step in range(1, STEPS + 1):
        pixels = torch.stack([draw_crop(images) for _ in range(BATCH)])
        latents = vae.encode(pixels).latents
        decoded = vae.decode(latents + torch.randn_like(latents) * torch.rand(BATCH, 1, 1, 1) * 2 * LATENT_NOISE).sample
        error = mse_loss(decoded, pixels)
        spread = latents.square().mean((0, 2, 3))
        loss = 4 * error + l1_loss(decoded, pixels) + 0.03 * (latents.mean((0, 2, 3)).square().mean() + (spread.mean() - 1).square())
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(vae.parameters(), 1)
        optimizer.step()
        schedule.step()
        errors.append(error.item())
        if step % 250 == 0:
            print(f"step {step}: {-10 * np.log10(np.mean(errors[-250:]) / 4):.1f} dB", flush=True)


if __name__ == "__main__":
    drawn = draw_many(shapes=150, glyphs=1000, scenes=1500)
    torch.manual_seed(1)
    torch.set_num_threads(1)
    widths = (32, 32, 32)
    vae = AutoencoderTiny(
        encoder_block_out_channels=widths,
        decoder_block_out_channels=widths,
        num_encoder_blocks=(0, 1, 1),
        num_decoder_blocks=(2, 1, 0),
        latent_channels=8,
    )
    train(vae, torch.from_numpy(np.stack([image for image, _ in drawn])).permute(0, 3, 1, 2))
    vae.half().save_pretrained(sys.argv[1])
