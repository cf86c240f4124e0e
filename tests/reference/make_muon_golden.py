"""Writes tests/golden/muon.safetensors: where torch.optim.Muon (PyTorch 2.9 or later) takes a few tensors."""

from pathlib import Path
from unittest.mock import patch

import torch
from safetensors.torch import save_file

STEPS = 20
SHAPES = {"wide": (4, 24), "tall": (24, 4), "square": (12, 12), "convolution": (8, 3, 3, 3), "bias": (12,)}
SETTINGS = {"lr": 0.01, "weight_decay": 0.1}


def train(start: torch.Tensor, gradients: torch.Tensor) -> torch.Tensor:
    """PyTorch's Muon takes only matrices, and its manual hands the rest to AdamW."""
    is_matrix = start.dim() > 1
    weight = (start.flatten(1) if is_matrix else start).clone()
    if is_matrix:
        optimizer = torch.optim.Muon([weight], momentum=0.95, adjust_lr_fn="match_rms_adamw", **SETTINGS)
    else:
        optimizer = torch.optim.AdamW([weight], **SETTINGS)
    for gradient in gradients:
        weight.grad = gradient.view(weight.shape).clone()
        optimizer.step()
    return weight.view(start.shape)


torch.manual_seed(1)
golden = {}
for name, shape in SHAPES.items():
    start = golden[f"start/{name}"] = torch.randn(shape)
    gradients = golden[f"gradients/{name}"] = torch.randn(STEPS, *shape)
    golden[f"bf16/{name}"] = train(start, gradients)
    with patch.object(torch.Tensor, "bfloat16", torch.Tensor.clone):  # The same code, with its iterations in fp32.
        golden[f"fp32/{name}"] = train(start, gradients)
save_file(golden, Path(__file__).parents[1] / "golden/muon.safetensors")
