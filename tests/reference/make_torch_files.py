"""Writes tests/fixtures/torch and tests/fixtures/npy: small files as PyTorch and NumPy save them.

A .pt file is a zip, and a .ckpt file has the legacy layout. So that a test can tell what belongs to what, an average
is its weight plus 1, and Adam's two moments are their weight plus 2 and plus 3.
"""

import argparse
import copy
import warnings
import zipfile
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import nn

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures"
TORCH = FIXTURES / "torch"


class Marker:
    """Unpickling it makes a file in the working folder."""

    def __reduce__(self):
        return open, ("marker", "w")


class Tagged(torch.Tensor):
    pass


def save(name, value, **options):
    torch.save(value, TORCH / name, _use_new_zipfile_serialization=name.endswith(".pt"), **options)


def network():
    return nn.Sequential(nn.Linear(2, 3), nn.BatchNorm1d(3), nn.Linear(3, 4))


def twins():
    return nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2))


def averaged(tensors, rename=lambda name: name):
    return {rename(name): tensor.detach() + 1 for name, tensor in dict(tensors).items()}


def prefixed(prefix, module):
    return module.state_dict(prefix=prefix)


def stepped(parameters, kind=torch.optim.AdamW, **options):
    optimizer = kind(parameters, **{"lr": 0.01, **options})
    for group in optimizer.param_groups:
        for parameter in group["params"]:
            parameter.grad = torch.ones_like(parameter) if parameter.requires_grad else None
    for _ in range(3):
        optimizer.step()
    for parameter, state in optimizer.state.items():
        if "exp_avg" in state:
            state.update(exp_avg=parameter.detach() + 2, exp_avg_sq=parameter.detach() + 3)
    return optimizer


def layouts():
    grid = torch.arange(24.0).view(4, 6)
    tensors = {
        "grid": grid,
        "turned": grid.t(),
        "part": grid[1:3, 2::2],
        "repeated": grid[0].expand(3, 6),
        "scalar": grid[2, 3],
        "empty": torch.zeros(0, 2),
        "parameter": nn.Parameter(torch.ones(2)),
    }
    for name in "float64 float16 bfloat16 int64 int32 int16 int8 uint8 bool".split():
        tensors[name] = torch.arange(5).to(getattr(torch, name))
    copies = {name: tensor.detach().contiguous().clone() for name, tensor in tensors.items()}
    safetensors.torch.save_file(copies, TORCH / "layouts.safetensors")
    for protocol in 2, 3, 4, 5:
        save(f"layouts-{protocol}.{'ckpt' if protocol % 2 else 'pt'}", tensors, pickle_protocol=protocol)
    save("layouts-2.ckpt", tensors)
    with zipfile.ZipFile(TORCH / "layouts-2.pt") as stored:
        with zipfile.ZipFile(TORCH / "layouts-deflated.pt", "w", zipfile.ZIP_DEFLATED) as deflated:
            for name in stored.namelist():
                deflated.writestr(name, stored.read(name))

    tag, torch.serialization.location_tag = torch.serialization.location_tag, lambda storage: "cuda:3"
    save("layouts-gpu.pt", tensors)
    torch.serialization.location_tag = tag

    ones = torch.ones(2)
    rare = {"complex": ones.cfloat(), "eight": ones.to(torch.float8_e4m3fn), "sparse": ones.to_sparse()}
    save("rare-types.ckpt", {"plain": ones, "tagged": ones.as_subclass(Tagged), "meta": ones.to("meta"), **rare})
    save("expanded.pt", {"vast": torch.zeros(1).expand(100_000, 100_000)})
    with zipfile.ZipFile(TORCH / "script.pt", "w") as script:  # The members of TorchScript, which PyTorch has dropped.
        for name in "data.pkl", "constants.pkl", "code/__torch__.py":
            script.writestr(zipfile.ZipInfo("script/" + name), "")


def places():
    model = network()
    weights = model.state_dict()
    safetensors.torch.save_file(weights, TORCH / "network.safetensors")
    save("wrapped.pt", {"model_state_dict": prefixed("_orig_mod.module.", model), "loss": torch.tensor(0.5)})
    save("own-key.ckpt", {"generator": prefixed("module._orig_mod.", model), "critic": nn.Linear(1, 1).state_dict()})
    model[0].register_buffer("unsaved", torch.ones(2), persistent=False)
    save("module.pt", nn.DataParallel(model))
    holder = argparse.Namespace(unet=weights, marker=Marker())
    holder.itself = holder
    save("objects.ckpt", {"trainer": holder, "callbacks": {Marker: {"best": torch.tensor(1.0)}}})
    save("empty.pt", {"state_dict": {}, "optimizer": stepped(model.parameters()).state_dict()})


def averages():
    model = network()
    weights, parameters = model.state_dict(), dict(model.named_parameters())
    save("ema-dict.pt", {"model": weights, "ema_state_dict": averaged(parameters, lambda name: "module." + name)})
    save("ema-alone.pt", {"ema": averaged(parameters)})
    keeper = {"step": torch.tensor(3), **prefixed("online_model.", model)}
    save("ema-prefix.pt", {**keeper, **averaged(parameters, lambda name: "ema_model." + name)})
    dotless = averaged(parameters, lambda name: "model_ema.diffusion_model" + name.replace(".", ""))
    latent = {**prefixed("model.diffusion_model.", model), **dotless, "model_ema.decay": torch.tensor(0.999)}
    save("ema-dotless.ckpt", {"state_dict": latent})
    save("ema-list.ckpt", {"unet": weights, "ema": {"decay": 0.9, "shadow_params": [*averaged(parameters).values()]}})
    pair = twins()
    save("ema-vague.pt", {"model": pair.state_dict(), "ema": {"shadow_params": [pair[1].weight + 1]}})


def optimizers():
    def with_weights(name, model, parameters, **options):
        save(name, {"model": model.state_dict(), "optimizer": stepped(parameters, **options).state_dict()})

    model = network()
    optimizer = stepped(model.parameters(), betas=(0.8, 0.9), eps=1e-6, weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 10)
    for _ in range(3):
        schedule.step()
    optimizer.param_groups[0]["lr"] = np.float64(0.005)
    scaler = torch.amp.GradScaler("cpu", init_scale=1024)
    training = {"optimizer_states": [optimizer.state_dict()], "lr_schedulers": [schedule.state_dict()]}
    training["MixedPrecision"] = {**scaler.state_dict(), "_growth_tracker": 7}
    save("lightning.ckpt", {"epoch": 1, "global_step": np.int64(3), "state_dict": model.state_dict(), **training})
    save("adam-alone.pt", optimizer.state_dict())
    save("adam-misfit.pt", {"model": twins().state_dict(), "optimizer": optimizer.state_dict()})
    save("adam-twice.pt", {"model": model.state_dict(), "optimizers": [optimizer.state_dict()] * 2})
    with_weights("sgd.pt", model, model.parameters(), kind=torch.optim.SGD, momentum=0.9)
    with_weights("radam.pt", model, model.parameters(), kind=torch.optim.RAdam)

    by_rank = [{"params": [each for each in model.parameters() if each.dim() == rank]} for rank in (1, 2)]
    with_weights("adam-by-rank.ckpt", model, by_rank)
    ends = [[each for name, each in model.named_parameters() if name.endswith(end)] for end in ("weight", "bias")]
    with_weights("adam-by-ending.pt", model, [{"params": each} for each in ends])
    with_weights("adam-backwards.pt", model, [*model.parameters()][::-1])

    pair = twins()
    with_weights("adam-named.ckpt", pair, pair[1].named_parameters(prefix="module.1"))
    with_weights("adam-subset.pt", pair, pair[1].parameters())
    saved = stepped(pair.parameters()).state_dict()
    save("adam-sorted.pt", {"model": dict(sorted(pair.state_dict().items())), "optimizer": saved})
    pair[0].requires_grad_(False)
    with_weights("adam-frozen.ckpt", pair, pair.parameters())
    saved = stepped(pair.parameters()).state_dict()
    save("adam-trained-only.pt", {"model": prefixed("1.", pair[1]), "optimizer": saved})

    for name, encoder in ("adam-components.ckpt", twins()), ("adam-alike.pt", copy.deepcopy(model)):
        saved = stepped([*encoder.parameters(), *model.parameters()]).state_dict()
        parts = {"unet_state_dict": prefixed("module.", model), "text_encoder": encoder.state_dict()}
        save(name, {**parts, "optimizer": saved})


def arrays():
    folder = FIXTURES / "npy"
    folder.mkdir(exist_ok=True)
    grid = np.arange(6).reshape(2, 3)
    for name in "float64 float32 float16 int64 uint8 bool".split():
        np.save(folder / name, grid.astype(name))
    np.save(folder / "flat", grid.ravel().astype("float32"))
    np.save(folder / "scalar", np.float32(5))
    np.save(folder / "empty", np.zeros((0, 3), "float32"))
    np.save(folder / "by-columns", np.asfortranarray(grid.astype("float32")))
    with open(folder / "version-3.npy", "wb") as file:
        np.lib.format.write_array(file, grid.astype("float32"), version=(3, 0))


warnings.simplefilter("ignore")
torch.manual_seed(0)
TORCH.mkdir(exist_ok=True)
for write in layouts, places, averages, optimizers, arrays:
    write()
