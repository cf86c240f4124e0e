"""Trains LoRAs, exports them in every format, and has diffusers, PEFT and torch load each and generate with it.

    check_exports.py [MODEL...]     diffusers folders; by default, the tiny ones of SD 1.x, SD 2.x and SDXL
"""

import sys
import tempfile
from pathlib import Path

import torch
from common import ROOT, Sample, burnish, generate_with_burnish, generate_with_diffusers, load_pipeline, psnr
from peft import PeftModel
from peft.tuners.lora import LoraLayer
from safetensors.torch import load_file

NETWORKS = ("unet", "text_encoder", "text_encoder_2")
SAMPLE = Sample("water", "ddim", 6, 2.0, 1, 128, 128)
GROUPS = """groups=[
    {name: attention, match: 'unet.*.attentions.*', rank: 4, alpha: 2, lr: 0.05},
    {name: convolutions, match: ['unet.*.resnets.*', 'unet.*samplers.*'], rank: 3, alpha: 7.5, lr: 0.01},
    {name: text, match: ['text_encoder*.self_attn.*', 'text_encoder*.mlp.*'], rank: 2, alpha: 5, lr: 0.05}]"""


def networks_of(pipeline) -> dict[str, torch.nn.Module]:
    return {name: getattr(pipeline, name) for name in NETWORKS if hasattr(pipeline, name)}


def count_adapters(pipeline) -> int:
    return sum(isinstance(each, LoraLayer) for network in networks_of(pipeline).values() for each in network.modules())


def with_lora(model: Path, export: Path):
    pipeline = load_pipeline(model)
    pipeline.load_lora_weights(export)
    return pipeline


def with_peft(model: Path, export: Path):
    pipeline = load_pipeline(model)
    for name, network in networks_of(pipeline).items():
        folder = export if name == "unet" else export / name
        result = PeftModel.from_pretrained(network, folder).load_adapter(folder, "default")
        assert not result.unexpected_keys and not result.missing_keys, result
    return pipeline


def whole_folder(_: Path, export: Path):
    return load_pipeline(export)


def single_file(model: Path, export: Path):
    pipeline = type(load_pipeline(model)).from_single_file(export, config=str(model), dtype=torch.float32, local_files_only=True)
    pipeline.set_progress_bar_config(disable=True)
    return pipeline


def state_dict(model: Path, export: Path):
    pipeline = load_pipeline(model)
    tensors = torch.load(export, weights_only=True)
    for name, network in (networks_of(pipeline) | {"vae": pipeline.vae}).items():
        network.load_state_dict({key: tensors.pop(f"{name}.{key.removeprefix('text_model.')}") for key in network.state_dict()})
    assert not tensors, list(tensors)
    return pipeline


EXPORTS = {
    "comfy.safetensors": (["comfy"], with_lora),
    "kohya.safetensors": (["kohya"], with_lora),
    "diffusers": (["diffusers"], with_lora),
    "peft": (["peft"], with_peft),
    "diffusers-merged": (["diffusers", "--merge"], whole_folder),
    "single-file.safetensors": (["single-file"], single_file),
    "torch-merged.pt": (["torch", "--merge"], state_dict),
}


def check(model: Path, scratch: Path) -> list[float]:
    run = scratch / "run"
    settings = [GROUPS, "steps=6", "batch_size=1", "resolution=128", "preview.every_steps=0", "validate.every_steps=0"]
    options = [argument for each in settings for argument in ("--set", each)]
    burnish("train", "--model", model, "--data", ROOT / "tests/fixtures/second-grade", "--out", run, *options)
    adapters = len(load_file(next(run.glob("checkpoints/*/weights.safetensors")))) // 2
    ours = generate_with_burnish(SAMPLE, scratch, "--checkpoint", run)
    untrained = psnr(ours, generate_with_burnish(SAMPLE, scratch, "--model", model))
    print(f"{model}: {adapters} LoRA layers; without them the image is {untrained:.1f} dB from ours", flush=True)
    assert untrained < 33, "The adapters change too little to tell a wrong export from a right one."

    scores = []
    for name, (options, load) in EXPORTS.items():
        burnish("export", run, "--out", scratch / name, "--format", *options)
        pipeline = load(model, scratch / name)
        assert count_adapters(pipeline) == (adapters if load in (with_lora, with_peft) else 0), count_adapters(pipeline)
        scores.append(psnr(ours, generate_with_diffusers(pipeline, SAMPLE)))
        print(f"  {name}: {scores[-1]:.1f} dB", flush=True)
    return scores


if __name__ == "__main__":
    tiny = [ROOT / "tests/golden" / name / "model" for name in ("tiny-sd14", "tiny-sdxl", "tiny-sd2")]
    for model in map(Path, sys.argv[1:] or tiny):
        with tempfile.TemporaryDirectory() as scratch:
            if min(check(model.resolve(), Path(scratch))) < 35:
                raise SystemExit("That is below 35 dB.")
