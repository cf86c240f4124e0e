"""Writes tests/golden/rules.json: what diffusers' EMA and PyTorch's loss scaler do, step by step."""

import json
import math

import torch
from common import ROOT
from diffusers.training_utils import EMAModel


def record_ema(decay: float = 0.7, steps: int = 30) -> dict:
    """The warm-up ends at the 21st update."""
    weight = torch.nn.Parameter(torch.zeros(1))
    average = EMAModel([weight], decay=decay)
    weights, averages = [], []
    for step in range(steps):
        weight.data.fill_(math.cos(step))
        average.step([weight])
        weights.append(weight.item())
        averages.append(average.shadow_params[0].item())
    return {"decay": decay, "weights": weights, "averages": averages}


def record_scaler(overflows: tuple[int, ...] = (1, 2, 1500, 3501), steps: int = 8000) -> dict:
    weight = torch.nn.Parameter(torch.zeros(1))
    optimizer = torch.optim.SGD([weight], lr=0)
    scaler = torch.amp.GradScaler("cpu")
    changes = []
    for step in range(1, steps + 1):
        before = scaler.get_scale()
        optimizer.zero_grad()
        scaler.scale(weight.sum() * (math.inf if step in overflows else 1)).backward()
        scaler.step(optimizer)
        scaler.update()
        if scaler.get_scale() != before:
            changes.append([step, scaler.get_scale()])
    return {"steps": steps, "overflows": overflows, "changes": changes}


(ROOT / "tests/golden/rules.json").write_text(json.dumps({"ema": record_ema(), "scaler": record_scaler()}) + "\n")
