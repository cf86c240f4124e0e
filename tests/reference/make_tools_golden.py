"""Writes tests/golden/other-tools: the weights that ComfyUI and A1111 arrive at, given each family's and method's export.

    make_tools_golden.py COMFYUI A1111     checkouts of ComfyUI 0.19.3 and of stable-diffusion-webui 1.10.1

Adapters are filled from a formula, which tests/runs/test_other_tools.cpp repeats, and a tensor is recorded as a few of its
projections. So the recording holds neither weights nor anything of those tools.
"""

import hashlib
import json
import sys
import tempfile
from pathlib import Path

import torch
from common import ROOT, burnish
from other_tools import A1111, Comfy, Tensors, model_of, our_name, projections, under_our_names, wave, weights_of
from safetensors.torch import load_file, save_file

FOLDER = ROOT / "tests/golden/other-tools"
ALPHA = 3.0
CLIP = "text_encoder.encoder.layers.0.*_proj", "text_encoder.encoder.layers.0.mlp.*"
UNET = "unet.conv_*", "unet.time_*"
FLUX = "transformer.transformer_blocks.*", "transformer.single_transformer_blocks.1.*", "transformer.*_embed*", "transformer.*_out*"
LAYERS = {  # A1111 takes a UNet to have two layers in each block, and the tiny SD 1 has one.
    "sd1": [*UNET, "unet.down_blocks.0.attentions.*", "unet.down_blocks.0.resnets.*", *CLIP],
    "sd2": [*UNET, "unet.*samplers.*", "unet.mid_block.*", "unet.up_blocks.1.*s.2.*", "text_encoder.encoder.layers.0.*", "text_encoder.*.1.*.v_proj"],
    "sdxl": [*UNET, "unet.add_*", "unet.*samplers.*", "unet.down_blocks.1.*s.0.*", *CLIP, "text_encoder_2.*.0.*.[qv]_proj", "text_encoder_2.*.0.mlp.*"],
    "flux1": [*FLUX, *CLIP, "text_encoder_2.encoder.block.0.*"],
    "klein": [*FLUX, "transformer.*_modulation*", "text_encoder.*layers.0.*"],
    "z-image": ["transformer.layers.1.*", "transformer.*_refiner.0.attention.*", "transformer.all_*", "transformer.cap_embedder.*", "*.t_embedder.mlp.2", "text_encoder.*layers.0.*"],
    "flux3": ["transformer.*_blocks.*0.*", "transformer.*embedder*", "transformer.*_modulations.*", "transformer.proj_out"],
    "anima": ["transformer.*_blocks.1.*", "transformer.*_embed.*", "transformer.*_out*", "text_conditioner.blocks.0.*", "text_encoder.*layers.0.*"],
    "krea2": ["transformer.*_blocks.0.*", "transformer.*_in*", "transformer.time_*", "transformer.final_layer.*"],
    "qwen21": ["transformer.*_blocks.1.*", "transformer.*_in*", "transformer.time_*", "transformer.modulation.*", "transformer.*_out*"],
}
METHODS = {  # With the size of its parts' values, at which it changes a weight by a few percent.
    "lora": ("method: lora", 0.05),
    "dora": ("method: dora", 0.05),
    "dora along the outputs": ("method: dora, dora_axis: outputs", 0.05),
    "loha": ("method: loha", 0.2),
    "lokr": ("method: lokr, factor: 2", 0.1),
    "embedding": ("method: embedding, token: zxy, vectors: 2", 0.1),
}
TEXTS = ["wow!", "!", "a cat! on a mat!!! really?!", "hello ! world"]


def filled(name: str, shape: torch.Size, size: float, base: Tensors) -> torch.Tensor:
    values = wave(name, shape.numel()).view(shape)
    if not name.endswith(".lora_magnitude_vector"):
        return size * values
    weight = base[name.replace(".lora_magnitude_vector", ".weight")]
    return (1 + 0.01 * values) * (weight if len(shape) == 1 else weight.transpose(0, 1)).flatten(1).norm(dim=1)


def fine_tune(model: Path, group: str, size: float, base: Tensors, scratch: Path) -> Tensors:
    """A step of training gives the parts' names and shapes."""
    run = Path(tempfile.mkdtemp(dir=scratch))
    settings = [f"groups=[{group}]", "data.0.trigger=zxy", "steps=1", "schedule.warmup=0", "batch_size=1", "resolution=32", "preview.every_steps=0", "validate.every_steps=0"]
    burnish("train", "--model", model, "--data", ROOT / "tests/fixtures/second-grade", "--out", run, *(argument for each in settings for argument in ("--set", each)))
    parts = {name: filled(name, each.shape, size, base) for name, each in load_file(run / "checkpoints/step-00000001/weights.safetensors").items()}
    layers = {name.removesuffix(".weight").rpartition(".")[0] for name in parts if ".token:" not in name}
    return parts | {f"{layer}.alpha": torch.tensor(ALPHA) for layer in layers}


def adapted_by_tools(family: str, single: Path, export: Path, scratch: Path) -> dict[str, Tensors]:
    whole, text = comfy.apply(family, load_file(single), export)
    weights = {"comfy": under_our_names(family, whole, single, scratch) | {our_name(name): each for name, each in text.items()}}
    if family.startswith("sd"):
        weights["a1111"] = under_our_names(family, a1111.apply(family, load_file(single), export), single, scratch)
    return weights


def vectors_in_tools(family: str, export: Path, names: list[str]) -> dict[str, Tensors]:
    tokens = comfy.tokens(family, f"a embedding:{export.stem}, b", export.parent)
    found = {"comfy": [torch.stack([each for each in tokens[key] if torch.is_tensor(each)]) for key in "lhg" if key in tokens]}
    if family.startswith("sd"):
        found["a1111"] = a1111.vectors(export)
    return {tool: dict(zip(sorted(names), vectors, strict=True)) for tool, vectors in found.items()}


def record(family: str, method: str, base: Tensors, single: Path, scratch: Path) -> None:
    settings, size = METHODS[method]
    group = f"{{name: a, {settings}}}" if method == "embedding" else f"{{name: a, {settings}, rank: 2, alpha: {ALPHA}, match: {json.dumps(LAYERS[family])}}}"
    parts, source, export = fine_tune(model_of(family), group, size, base, scratch), scratch / "parts.safetensors", scratch / "export.safetensors"
    save_file(parts, source)
    burnish("export", source, "--model", model_of(family), "--format", "comfy", "--out", export, "--overwrite")
    if method == "embedding":
        ours, updates = parts, vectors_in_tools(family, export, list(parts))
    else:
        burnish("export", source, "--model", model_of(family), "--merge", "--format", "torch", "--out", scratch / "merged.pt", "--overwrite")
        names = [name.replace(".alpha", ".weight") for name in parts if name.endswith(".alpha")]
        changes = lambda weights: {name: weights[name] - base[name] for name in names}
        ours = changes(torch.load(scratch / "merged.pt"))
        updates = {tool: changes(weights) for tool, weights in adapted_by_tools(family, single, export, scratch).items()}

    case, written = f"{family}, {method}", load_file(export)
    for tool, update in updates.items():
        error, name = max((((update[name] - each).norm() / each.norm()).item(), name) for name, each in ours.items())
        print(f"{case}, {tool}: {len(ours)} tensors, off by at most {100 * error:.3f} % of the update ({name})", flush=True)
        assert error < 0.01
        golden[f"{case}/{tool}"] = projections(update, 6).half()
    if "outputs" not in method:  # The factors that an SVD gives are not unique.
        golden[f"{case}/export"] = projections(written, 1).half()
    layout = "".join(f"{name} {list(each.shape)}\n" for name, each in sorted(written.items()))
    cases[case] = {"model": f"tiny-{family}", "group": group, "size": size, "layout": hashlib.sha1(layout.encode()).hexdigest()}


comfy, a1111 = Comfy(Path(sys.argv[1])), A1111(Path(sys.argv[2]))
golden: Tensors = {}
cases = {}
for family in LAYERS:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        base, single = weights_of(model_of(family), scratch), scratch / "base.safetensors"
        burnish("export", model_of(family), "--format", "single-file", "--precision", "fp32", "--out", single)
        for method in METHODS:
            if method != "embedding" or family.startswith(("sd", "flux1")):  # The others have no CLIP.
                record(family, method, base, single, scratch)

tokens = {text: comfy.tokens("sdxl", text)["g"][:16] for text in TEXTS}
assert all(comfy.tokens("sd2", text)["h"][:16] == ids for text, ids in tokens.items())
FOLDER.mkdir(exist_ok=True)
save_file(golden, FOLDER / "results.safetensors")
lines = lambda entries: ",\n".join(f" {json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items())
(FOLDER / "cases.json").write_text(f'{{"exports": {{\n{lines(cases)}}},\n"tokens": {{\n{lines(tokens)}}}}}\n')
