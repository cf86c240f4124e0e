"""Compares what Burnish and ComfyUI make of other tools' adapters, and writes tests/golden/other-tools/spellings.json.

    make_spellings_golden.py COMFYUI     a checkout of ComfyUI 0.19.3

First every name in ComfyUI's key map of each family is tried. Then the cases below are recorded, as a projection of each
change. tests/runs/test_other_tools.cpp fills their tensors from the same formula.
"""

import json
import re
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import torch
from common import ROOT, burnish
from lycoris.modules.locon import LoConModule
from other_tools import Comfy, Tensors, model_of, our_name, projections, under_our_names, wave, weights_of
from safetensors.torch import load_file, save_file

Shapes = dict[str, list[int]]


def layer(module: str, **parts: list[int]) -> Shapes:
    return {f"{module}.{part}{'.weight' if part.startswith('lora_') else ''}": shape for part, shape in parts.items()}


def lora(module: str, outputs: int, inputs: int, **more: list[int]) -> Shapes:
    return layer(module, lora_down=[2, inputs], lora_up=[outputs, 2], alpha=[], **more)


def loha(module: str, outputs: int, inputs: int, **more: list[int]) -> Shapes:
    return layer(module, hada_w1_a=[outputs, 2], hada_w1_b=[2, inputs], hada_w2_a=[outputs, 2], hada_w2_b=[2, inputs], alpha=[], **more)


def lokr(module: str, outputs: int, inputs: int, **more: list[int]) -> Shapes:
    return layer(module, lokr_w1=[4, 2], lokr_w2_a=[outputs // 4, 2], lokr_w2_b=[2, inputs // 2], alpha=[], **more)


def xlabs(module: str, outputs: int, inputs: int) -> Shapes:
    return {f"{module}.down.weight": [2, inputs], f"{module}.up.weight": [outputs, 2]}


CONV, BLOCK = "lora_unet_down_blocks_0_resnets_0_conv", "lora_unet_down_blocks_0_attentions_0_transformer_blocks_0_"
CLIP = "text_encoders.clip_l.transformer.text_model."
DOUBLE, SINGLE = "diffusion_model.double_blocks.0.", "diffusion_model.single_blocks.0."
LAST = "diffusion_model.final_layer.adaLN_modulation.1"
CASES: dict[str, tuple[str, Shapes]] = {
    "LyCORIS's norms and differences": ("sd1", {
        **lora(f"{BLOCK}attn1_to_out_0", 8, 8, diff_b=[8]), **layer(f"{BLOCK}norm1", w_norm=[8], b_norm=[8]),
        **layer(f"{CONV}1", diff=[8, 8, 3, 3], diff_b=[8]), **layer("diffusion_model.out.0", diff=[8], diff_b=[8]),
        **layer(f"{CLIP}final_layer_norm", diff=[8], diff_b=[8]), **lora(f"{CLIP}encoder.layers.0.self_attn.q_proj", 8, 8)}),
    "Tucker's cores": ("sd1", {
        **layer(f"{CONV}1", lora_down=[2, 8, 1, 1], lora_mid=[2, 2, 3, 3], lora_up=[8, 2, 1, 1], alpha=[]),
        **layer(f"{CONV}2", hada_w1_a=[2, 8], hada_w1_b=[2, 8], hada_t1=[2, 2, 3, 3], hada_w2_a=[2, 8], hada_w2_b=[2, 8], hada_t2=[2, 2, 3, 3], alpha=[]),
        **layer("lora_unet_conv_in", lokr_w1=[2, 2], lokr_w2_a=[1, 4], lokr_w2_b=[1, 2], lokr_t2=[1, 1, 3, 3], alpha=[])}),
    "decompose_both, and unbalanced factors": ("sd1", {
        **layer(f"{BLOCK}attn1_to_q", lokr_w1_a=[2, 1], lokr_w1_b=[1, 2], lokr_w2=[4, 4], alpha=[]),
        **layer(f"{BLOCK}attn1_to_k", lokr_w1_a=[2, 1], lokr_w1_b=[1, 2], lokr_w2_a=[4, 1], lokr_w2_b=[1, 4], alpha=[]), **lokr(f"{BLOCK}attn1_to_v", 8, 8)}),
    "DoRA over LoHa and LoKr": ("sd1", {
        **loha(f"{BLOCK}attn1_to_q", 8, 8, dora_scale=[1, 8]), **loha(f"{BLOCK}attn1_to_k", 8, 8, dora_scale=[8, 1]),
        **lokr(f"{BLOCK}attn1_to_v", 8, 8, dora_scale=[8, 1]), **loha(f"{CONV}1", 8, 72, dora_scale=[1, 8, 1, 1])}),
    "XLabs": ("flux1", {
        **xlabs("double_blocks.0.processor.qkv_lora1", 96, 32), **xlabs("double_blocks.0.processor.proj_lora1", 32, 32),
        **xlabs("double_blocks.0.processor.qkv_lora2", 96, 32), **xlabs("double_blocks.0.processor.proj_lora2", 32, 32),
        **xlabs("single_blocks.0.processor.qkv_lora", 96, 32), **xlabs("single_blocks.0.processor.proj_lora", 32, 160)}),
    "DoRA on fused layers": ("flux1", {
        **lora(f"{DOUBLE}img_attn.qkv", 96, 32, dora_scale=[1, 32]), **lora(f"{DOUBLE}txt_attn.qkv", 96, 32, dora_scale=[96, 1]),
        **lora(f"{SINGLE}linear1", 224, 32, dora_scale=[1, 32]), **lora(LAST, 64, 32, dora_scale=[64, 1])}),
    "LoKr on fused layers": ("klein", {**lokr(f"{DOUBLE}img_attn.qkv", 96, 32), **lokr(f"{DOUBLE}txt_attn.qkv", 96, 32, dora_scale=[96, 1]), **lokr(LAST, 64, 32)}),
    "extracted in ComfyUI": ("flux1", {
        **lora(f"{DOUBLE}img_attn.qkv", 96, 32, diff_b=[96]), **layer(f"{DOUBLE}img_attn.norm.key_norm", diff=[16]),
        **layer(f"{SINGLE}linear1", diff=[224, 32]), **layer(LAST, diff=[64, 32], diff_b=[64])}),
}  # fmt: skip
OF_OTHER_MODELS = {  # ComfyUI has one key map for several models. These are the names of layers that the family lacks.
    "sdxl": "class_embedding|lora_prior",
    "flux1": "linear_in|linear_out|to_qkv_mlp_proj|single_transformer_blocks.*to_out",
    "klein": "[._]net[._]|single_transformer_blocks.*(to_[qkv]$|proj_mlp|proj_out)|time_text_embed",
}


def filled(shapes: Shapes) -> Tensors:
    def values(name: str, shape: list[int]) -> torch.Tensor:
        waves = 0.2 * wave(name, torch.Size(shape).numel()).view(shape)
        return torch.tensor(3.0) if name.endswith(".alpha") else 1 + waves if name.endswith(".dora_scale") else waves

    return {name: values(name, shape) for name, shape in shapes.items()}


def decompose(scale, weight, change, alpha, *rest) -> torch.Tensor:
    """Along the outputs, ComfyUI divides by the norms of the base, and LyCORIS, which trains these, by those of the sum."""
    if len(scale) == 1:
        return comfy_decompose(scale, weight, change, alpha, *rest)
    module = SimpleNamespace(dora_scale=scale, wd_on_out=True, wd_on_output=True, dora_norm_dims=weight.dim() - 1)
    return LoConModule.apply_weight_decompose(module, weight + alpha * change)


class Tiny:
    def __init__(self, family: str, scratch: Path):
        self.family, self.scratch, self.single = family, scratch, scratch / "base.safetensors"
        self.base = weights_of(model_of(family), scratch)
        burnish("export", model_of(family), "--format", "single-file", "--precision", "fp32", "--out", self.single)
        self.stored = {name.replace("_norm.scale", "_norm.weight"): each for name, each in load_file(self.single).items()}  # As ComfyUI renames them.

    def changes(self, weights: Tensors) -> Tensors:
        return {name: each - self.base[name] for name, each in weights.items() if name in self.base and not each.equal(self.base[name])}

    def changes_in_comfy(self, file: Path) -> Tensors:
        whole, text = comfy.apply(self.family, self.stored, file)
        names = {name.replace("_norm.scale", "_norm.weight"): name for name in load_file(self.single)}
        whole = under_our_names(self.family, {names[name]: each for name, each in whole.items()}, self.single, self.scratch)
        return self.changes(whole | {our_name(name): each for name, each in text.items()})

    def compare(self, case: str, shapes: Shapes) -> Tensors:
        file, converted = self.scratch / "lora.safetensors", self.scratch / "converted.safetensors"
        save_file(filled(shapes), file)
        burnish("export", file, "--model", model_of(self.family), "--merge", "--format", "torch", "--out", self.scratch / "merged.pt", "--overwrite")
        ours = self.changes(torch.load(self.scratch / "merged.pt"))
        if case == "XLabs":  # ComfyUI converts only a file that has all of FLUX.1's blocks.
            save_file(comfy.comfy.lora_convert.convert_uso_lora(filled(shapes)), file := converted)
        theirs = self.changes_in_comfy(file)
        # Burnish passes over the last layers of a Qwen, whose states no denoiser reads.
        last = max((int(name.split(".")[3]) for name in ours if name.startswith("text_encoder.model.layers.")), default=None)
        unread = lambda name: name == "text_encoder.model.norm.weight" or name.startswith("text_encoder.model.layers.") and int(name.split(".")[3]) > last
        theirs = {name: each for name, each in theirs.items() if name in ours or not unread(name)}
        assert ours.keys() == theirs.keys(), ours.keys() ^ theirs.keys()
        error, name = max((((ours[name] - each).norm() / each.norm()).item(), name) for name, each in theirs.items())
        print(f"{self.family}, {case}: {len(ours)} tensors, off by at most {error:.1e} of the change ({name})", flush=True)
        assert error < 1e-3
        return theirs

    def check_export(self, shapes: Shapes, wanted: Tensors) -> None:
        """ComfyUI must make the same of what Burnish writes back."""
        save_file(filled(shapes), file := self.scratch / "lora.safetensors")
        burnish("export", file, "--model", model_of(self.family), "--format", "comfy", "--precision", "fp32", "--out", export := self.scratch / "export.safetensors", "--overwrite")
        changes = self.changes_in_comfy(export)
        assert changes.keys() == wanted.keys() and all((changes[name] - each).norm() < 1e-3 * each.norm() for name, each in wanted.items())

    def spellings(self) -> list[Shapes]:
        """Files that hold every name of the key map between them, each with at most one for any row of a weight."""
        model, text, key_map = comfy.networks(self.family, self.stored)
        weights = model.state_dict() | text.state_dict()
        files: list[tuple[Shapes, set]] = []
        for module, target in key_map.items():
            name, rows = (target, None) if isinstance(target, str) else target[:2]
            if name not in weights or not name.endswith(".weight") or re.search(OF_OTHER_MODELS.get(self.family, "^$"), module):
                continue
            outputs, *inputs = weights[name].shape
            first, outputs = rows[1:] if rows else (0, outputs)
            taken = {(name, row) for row in range(first, first + outputs)}
            parts = layer(module, lora_down=[2, *inputs], lora_up=[outputs, 2, *[1] * len(inputs[1:])], alpha=[]) if inputs else layer(module, diff=[outputs])
            if isinstance(target, str) and name.replace(".weight", ".bias") in weights:
                parts |= layer(module, diff_b=[outputs])
            file = next((each for each in files if each[1].isdisjoint(taken)), None) or files.append(({}, set())) or files[-1]
            file[0].update(parts)
            file[1].update(taken)
        return [shapes for shapes, _ in files]


comfy = Comfy(Path(sys.argv[1]))
adapters = comfy.comfy.weight_adapter
comfy_decompose = adapters.base.weight_decompose
adapters.lora.weight_decompose = adapters.loha.weight_decompose = adapters.lokr.weight_decompose = decompose
kron = torch.kron
torch.kron = lambda first, second: kron(first, second.contiguous())  # Without this, ComfyUI fails on a LoKr with a core.
recorded = {}
for family in comfy.families:
    with tempfile.TemporaryDirectory() as folder:
        tiny = Tiny(family, Path(folder))
        for shapes in tiny.spellings():
            tiny.compare(f"{sum(name.endswith(('.alpha', '.diff')) for name in shapes)} names such as {next(iter(shapes))}", shapes)
        for case, (of_family, shapes) in CASES.items():
            if of_family == family:
                changes = tiny.compare(case, shapes)
                tiny.check_export(shapes, changes)
                rows = [[float(f"{value:.5g}") for value in row] for row in projections(changes, 3).tolist()]
                recorded[case] = {"model": f"tiny-{family}", "tensors": shapes, "changes": dict(zip(sorted(changes), rows, strict=True))}
lines = ",\n".join(f" {json.dumps(case)}: {json.dumps(each)}" for case, each in recorded.items())
(ROOT / "tests/golden/other-tools/spellings.json").write_text(f"{{\n{lines}}}\n")
