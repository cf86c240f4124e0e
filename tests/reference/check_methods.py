"""Trains with each method, exports it, and has the method's own library load the export and generate with it.

    check_methods.py [MODEL...]     diffusers folders; by default, mini-sd and the tiny SDXL
"""

import sys
import tempfile
from functools import partialmethod
from pathlib import Path
from unittest.mock import patch

import torch
from check_exports import networks_of, whole_folder, with_lora, with_peft
from common import MINI_SD, ROOT, Sample, burnish, generate_with_burnish, generate_with_diffusers, load_pipeline, psnr
from lycoris.kohya import LycorisNetworkKohya, create_network_from_weights
from lycoris.modules.locon import LoConModule
from safetensors.torch import load_file

SAMPLE = Sample("zxy water", "ddim", 6, 2.0, 1, 64, 64)
EMBEDDING = "{name: word, method: embedding, token: zxy, starts_as: tree, vectors: 2, lr: 0.3}"


def adapters(method: str) -> str:
    return f"""{{name: unet, method: {method}, match: ['unet.*.attentions.*', 'unet.*.resnets.*'], rank: 3, alpha: 5, lr: 0.02}},
               {{name: text, method: {method}, match: ['text_encoder*.self_attn.*', 'text_encoder*.mlp.*'], rank: 2, alpha: 3, lr: 0.02}}"""


def with_lycoris(model: Path, export: Path):
    pipeline = load_pipeline(model)
    holder = torch.nn.ModuleDict({"text_model": pipeline.text_encoder})  # As transformers had it when kohya chose its names.
    LycorisNetworkKohya.apply_preset({"unet_target_name": []})  # Its default finds two layers twice, before it reads the file.
    network, tensors = create_network_from_weights(1.0, str(export), None, holder, pipeline.unet)
    assert len(network.unet_loras + network.text_encoder_loras) == sum(name.endswith(".alpha") for name in tensors)
    network.apply_to(holder, pipeline.unet, True, True)
    network.float().eval()
    return pipeline


def with_lycoris_along_inputs(model: Path, export: Path):
    """LyCORIS does not take the axis from the file."""
    with patch.object(LoConModule, "__init__", partialmethod(LoConModule.__init__, wd_on_out=False)):
        return with_lycoris(model, export)


def add_embedding(pipeline, vectors: list[torch.Tensor]):
    for ending, each in zip(("", "_2"), vectors):
        encoder, tokenizer = (getattr(pipeline, name + ending) for name in ("text_encoder", "tokenizer"))
        pipeline.load_textual_inversion(each, token="zxy", text_encoder=encoder, tokenizer=tokenizer)
    return pipeline


def with_embedding_file(model: Path, export: Path):
    tensors = load_file(export)
    return add_embedding(load_pipeline(model), [tensors["clip_l"], tensors["clip_g"]] if "clip_g" in tensors else [str(export)])


def with_embedding_and_lora(model: Path, export: Path):
    return add_embedding(with_lora(model, export), [str(each) for each in sorted(export.glob("learned_embeds*"))])


MERGED = (["diffusers", "--merge"], whole_folder)
LYCORIS = {"kohya.safetensors": (["kohya"], with_lycoris), "peft": (["peft"], with_peft), "merged": MERGED}
CASES = {
    "dora": (adapters("dora"), {"kohya.safetensors": (["kohya"], with_lycoris_along_inputs), "merged": MERGED}),
    "dora along the outputs": (adapters("dora, dora_axis: outputs"), LYCORIS | {"diffusers": (["diffusers"], with_lora)}),
    "loha": (adapters("loha"), LYCORIS),
    "lokr": (adapters("lokr"), LYCORIS),
    "embedding": (EMBEDDING, {"comfy.safetensors": (["comfy"], with_embedding_file)}),
    "embedding and lora": (f"{EMBEDDING}, {adapters('lora')}", {"diffusers": (["diffusers"], with_embedding_and_lora)}),
}


def check(model: Path, groups: str, exports: dict, scratch: Path) -> list[float]:
    run = scratch / "run"
    settings = [f"groups=[{groups}]", "data.0.trigger=zxy", "steps=6", "batch_size=1", "resolution=64", "preview.every_steps=0", "validate.every_steps=0"]
    burnish("train", "--model", model, "--data", ROOT / "tests/fixtures/second-grade", "--out", run, *(argument for each in settings for argument in ("--set", each)))
    ours = generate_with_burnish(SAMPLE, scratch, "--checkpoint", run)
    untrained = psnr(ours, generate_with_burnish(SAMPLE, scratch, "--model", model))
    print(f"  untrained: {untrained:.1f} dB", flush=True)

    scores = []
    for name, (options, load) in exports.items():
        if options == ["kohya"] and "text_encoder_2" in networks_of(load_pipeline(model)):
            continue  # kohya names SDXL's layers as LDM does, and LyCORIS cannot find those in diffusers' network.
        burnish("export", run, "--out", scratch / name, "--precision", "fp32", "--format", *options)
        scores.append(psnr(ours, generate_with_diffusers(load(model, scratch / name), SAMPLE)))
        print(f"  {name}: {scores[-1]:.1f} dB", flush=True)
    assert untrained < min(scores) - 10, "Training changes too little to tell a wrong export from a right one."
    return scores


for model in map(Path, sys.argv[1:] or [MINI_SD, ROOT / "tests/golden/tiny-sdxl/model"]):
    for title, (groups, exports) in CASES.items():
        print(f"{model}, {title}", flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            if min(check(model.resolve(), groups, exports, Path(scratch))) < 75:
                raise SystemExit("That is below 75 dB.")
