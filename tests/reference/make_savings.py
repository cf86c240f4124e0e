"""Records transformers' Adafactor and bitsandbytes' NF4 in tests/fixtures/savings.safetensors."""

import torch
from bitsandbytes.functional import dequantize_4bit, quantize_4bit
from common import ROOT
from safetensors.torch import save_file
from transformers.optimization import Adafactor

torch.manual_seed(0)
tensors = {}
for name, shape in {"matrix": (6, 18), "vector": (7,)}.items():
    weight = torch.nn.Parameter(torch.randn(shape))
    gradients = torch.randn(10, *shape) * torch.logspace(-3, 0, shape[-1]) * torch.rand(10).view(-1, *[1] * len(shape))
    tensors |= {f"start/{name}": weight.detach().clone(), f"gradients/{name}": gradients, f"end/{name}": weight.detach()}
    optimizer = Adafactor([weight], lr=0.01, weight_decay=0.1, scale_parameter=False, relative_step=False)
    for gradient in gradients:
        weight.grad = gradient
        optimizer.step()

tensors["weight"] = torch.randn(32, 64)
tensors["nf4"] = dequantize_4bit(*quantize_4bit(tensors["weight"], blocksize=64, quant_type="nf4"))
save_file(tensors, ROOT / "tests/fixtures/savings.safetensors")
