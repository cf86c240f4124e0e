"""The flow models through the command line, against diffusers.

    check_flow.py [files] [wide] [published] [kanji] [--qwen TOKENIZER] [--only NAME]...

files      A small random model of each kind: as it is, with a trained LoRA in each format, editing, and as ComfyUI's files.
           With the folder of Qwen's published tokenizer, the models that read Qwen take that.
wide       Each kind at full width, with few blocks.
published  The newer families at their published configs, as files of zeros that take no room, have every tensor read: as a
           folder, and as ComfyUI's files with no config.
kanji      A small model learns the example from random weights.
"""

import argparse
import json
import math
import shutil
import struct
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from common import ROOT, Sample, burnish, generate_with_burnish, psnr, require_agreement
from diffusers.loaders import single_file_utils
from flow_common import generate_with_flow, load_flow_pipeline, load_lora, resized
from PIL import Image
from random_flow import FULL_FLUX1, FULL_FLUX3, FULL_KLEIN, FULL_Z_IMAGE, SCHEDULER, TINY_DISTILLED_FLUX3, TINY_FLUX1, TINY_FLUX3, TINY_KLEIN, TINY_Z_IMAGE
from random_flow import FULL_ANIMA, FULL_KREA2, FULL_QWEN21, QWEN21_TURBO, TINY_ANIMA, TINY_KREA2, TINY_QWEN21
from random_flow import Model, build, copy_golden_tokenizers, save_index, save_model, save_qwen_tokenizer, shortened
from safetensors.torch import load_file, save_file
from transformers import Qwen2Tokenizer

IMAGES = ROOT / "tests/fixtures/second-grade"
PROMPT = "a red fox sits on a mossy stone beside a narrow river while snow falls on the dark pines behind it"
SAMPLES = [Sample(PROMPT, "euler", 6, 3.5, 1, 64, 80), Sample("tree", "euler", 4, 2.0, 2, 32, 32)]
LEAST_PSNR = 50
MODELS = {
    "dev": TINY_FLUX1,
    "schnell": replace(TINY_FLUX1, scheduler=SCHEDULER | {"shift": 1.0, "use_dynamic_shifting": False}).changed(transformer={"guidance_embeds": False}),
    "kontext": replace(TINY_FLUX1, pipeline="FluxKontextPipeline"),
    "klein": TINY_KLEIN,
    "flux3": TINY_FLUX3,
    "distilled flux3": TINY_DISTILLED_FLUX3,
    "z-image": TINY_Z_IMAGE,
    "anima": TINY_ANIMA,
    "krea2": TINY_KREA2,
    "krea2 turbo": replace(TINY_KREA2, settings={"is_distilled": True}),
    "qwen21": TINY_QWEN21,
    "qwen21 turbo": replace(TINY_QWEN21, **QWEN21_TURBO),
}
REFERENCES = {"kontext": 1, "klein": 2, "flux3": 2, "distilled flux3": 1, "qwen21": 2}
CONVERTERS = {"FluxTransformer2DModel": "flux", "Flux2Transformer2DModel": "flux2", "Flux3Transformer2DModel": "flux3", "ZImageTransformer2DModel": "z_image",
              "CosmosTransformer3DModel": "cosmos", "Krea2Transformer2DModel": "krea2", "QwenImage21Transformer2DModel": "qwen_image21"}
ADAPTED = {"z-image": ["transformer.layers.*", "transformer.*_refiner.*"], "dev": ["transformer.*_blocks.*", "text_encoder.encoder.*"],
           "anima": ["transformer.*", "text_conditioner.*"], "krea2": ["transformer.*"], "qwen21": ["transformer.*"]}


def chosen(models: dict[str, Model]) -> list[tuple[str, Model]]:
    return [(name, model) for name, model in models.items() if not options.only or name in options.only]


def compare(title: str, pipeline, samples: list[Sample], scratch: Path, *source: object, references: int = 0) -> list[np.ndarray]:
    images = [Image.open(file).convert("RGB").resize(size) for file, size in zip(sorted(IMAGES.glob("*.png")), [(64, 96), (96, 64)][:references])]
    for index, image in enumerate(images):
        image.save(scratch / f"{index}.png")
        source += ("--reference", scratch / f"{index}.png")
    theirs = [generate_with_flow(pipeline, each, images) for each in samples]
    print(title, end=". ")
    require_agreement([psnr(generate_with_burnish(each, scratch, *source), image) for each, image in zip(samples, theirs)], LEAST_PSNR)
    return theirs


def check_lora(model: Path, samples: list[Sample], scratch: Path, references: int, *settings: str) -> None:
    before = compare("As it is", load_flow_pipeline(model), samples, scratch, "--model", model)
    if references:
        compare("Editing", load_flow_pipeline(model), samples[:1], scratch, "--model", model, references=references)
    run = scratch / "run"
    every = ["batch_size=2", "schedule=constant", "preview.every_steps=0", "validate.every_steps=0", *settings]
    burnish("train", "--model", model, "--data", IMAGES, "--out", run, *(f"--set={each}" for each in every))
    for kind in ("diffusers", "kohya", "comfy"):
        out = scratch / (kind if kind == "diffusers" else f"{kind}.safetensors")
        burnish("export", run, "--format", kind, "--out", out)
        pipeline = load_flow_pipeline(model)
        load_lora(pipeline, out)
        moved = psnr(compare(f"With a LoRA, as {kind}", pipeline, samples, scratch, "--checkpoint", run)[0], before[0])
        assert moved < 35, f"The LoRA changes too little to tell: {moved:.1f} dB"
    if references:
        compare("Editing with that LoRA", pipeline, samples[:1], scratch, "--checkpoint", run, references=references)


def save_in_fp8(file: Path) -> dict[str, torch.Tensor]:
    """As ComfyUI's scaled files are. Returns the values that the file then stands for."""
    stored, meant = {}, {}
    for name, tensor in load_file(file).items():
        stored[name] = meant[name] = tensor.float()
        if tensor.dim() == 2 and name.endswith(".weight"):
            scale = stored[f"{name}_scale"] = tensor.float().abs().max() / 448
            stored[name] = (tensor / scale).to(torch.float8_e4m3fn)
            meant[name] = (stored[name].float() * scale).bfloat16()
    save_file(stored, file)
    return meant


def check_single_file(model: Path, samples: list[Sample], scratch: Path) -> None:
    """diffusers' own converter reads the transformer that Burnish writes."""
    file, pipeline = scratch / "transformer.safetensors", load_flow_pipeline(model)
    burnish("export", model, "--format", "comfy", "--precision", "bf16", "--out", file)
    name = CONVERTERS[type(pipeline.transformer).__name__]
    convert = getattr(single_file_utils, f"convert_{name}_transformer_checkpoint_to_diffusers")
    convert = resized(convert, pipeline.transformer.config) if name == "flux" else convert
    converted = convert(load_file(file))
    assert all(tensor.equal(converted[key].float()) for key, tensor in pipeline.transformer.state_dict().items())
    meant = save_in_fp8(file)
    if name == "cosmos":
        pipeline.text_conditioner.load_state_dict({key.removeprefix("llm_adapter."): meant.pop(key) for key in list(meant) if key.startswith("llm_adapter.")})
    pipeline.transformer.load_state_dict(convert(meant))
    parts = [f"--set=model.{key}={model}" for key in ("vae", "text_encoder", "text_encoder_2") if hasattr(pipeline, key)]
    parts += [f"--set=model.tokenizer={model}", f"--set=model.distilled={str('turbo' in scratch.name).lower()}"]
    compare("From a single file in fp8", pipeline, samples, scratch, "--model", file, *parts)
    burnish("export", file, *parts, "--format", "diffusers", "--out", scratch / "folder")
    compare("From that, exported as a folder", load_flow_pipeline(scratch / "folder"), samples, scratch, "--model", file, *parts)


def save_with_published_tokenizer(folder: Path, model: Model) -> None:
    """Qwen2.5's, which becomes Qwen3's with four more tokens."""
    tokenizer = Qwen2Tokenizer.from_pretrained(options.qwen)
    tokenizer.add_tokens(["<tool_response>", "</tool_response>", "<think>", "</think>"])
    config = model.networks["text_encoder"][1]
    larger = {"text_config": config["text_config"] | {"vocab_size": 151936}} if "text_config" in config else {"vocab_size": 151936}
    save_model(folder, model.changed(text_encoder=larger), lambda folder, model: save_qwen_tokenizer(tokenizer, folder, model))


def check_files(scratch: Path) -> None:
    for name, shapes in chosen(MODELS):
        print(name)
        model = scratch / name / "model"
        (save_with_published_tokenizer if options.qwen and "text_encoder_2" not in shapes.networks else save_model)(model, shapes)
        samples = SAMPLES + [replace(SAMPLES[1], negative="one")] * (name not in ("dev", "kontext"))
        if "sample_sigmas" in shapes.settings:  # diffusers takes all of those, whatever it is asked.
            samples = [replace(each, steps=8) for each in samples]
        groups = f"groups=[{{name: a, match: {ADAPTED.get(name, ['transformer.*_blocks.*'])}, rank: 4, alpha: 8, lr: {0.01 if 'qwen21' in name else 0.05}}}]"
        check_lora(model, samples, model.parent, REFERENCES.get(name, 0), "resolution=32", "steps=10", groups)
        check_single_file(model, samples[:2], model.parent)


def check_wide(scratch: Path) -> None:
    klein = shortened(FULL_KLEIN).changed(text_encoder={"num_hidden_layers": 28})
    full = {"dev": FULL_FLUX1, "flux3": FULL_FLUX3, "z-image": FULL_Z_IMAGE, "anima": FULL_ANIMA, "krea2": FULL_KREA2, "qwen21": FULL_QWEN21}
    for name, shapes in chosen({"klein": klein} | {name: shortened(each) for name, each in full.items()}):
        print(name)
        model = scratch / name
        save_model(model, shapes)
        for references in range(1 + (name == "qwen21")):
            compare("Editing" if references else "As it is", load_flow_pipeline(model), [Sample(PROMPT, "euler", 2, 1.0, 1, 128, 96)], scratch,
                    "--model", model, "--precision", "fp32", references=references)
        shutil.rmtree(model)


def save_zeros(shapes: dict[str, list[int]], file: Path) -> None:
    header, end = {}, 0
    for name, shape in shapes.items():
        header[name] = {"dtype": "BF16", "shape": shape, "data_offsets": [end, end := end + 2 * math.prod(shape)]}
    text = json.dumps(header).encode()
    with file.open("wb") as stream:
        stream.write(struct.pack("<Q", len(text)) + text)
        stream.truncate(stream.tell() + end)


def export_whole(model: Path, file: Path, *options: str) -> dict[str, list[int]]:
    """An export reads every tensor of its base, refuses a missing one, and warns of any that is left over."""
    messages = burnish("export", model, "--precision", "bf16", "--out", file, *options)
    assert "no use for" not in messages, messages
    with file.open("rb") as stream:  # safetensors would map all of it.
        header = json.loads(stream.read(*struct.unpack("<Q", stream.read(8))))
    file.unlink()
    return {name: entry["shape"] for name, entry in header.items() if name != "__metadata__"}


def check_published(scratch: Path) -> None:
    models = {"z-image": FULL_Z_IMAGE, "flux3": FULL_FLUX3.changed(transformer={"flow_map": True}), "anima": FULL_ANIMA,
              "anima, 40 blocks": FULL_ANIMA.changed(transformer={"num_layers": 40}), "krea2": FULL_KREA2, "qwen21": FULL_QWEN21}
    for name, model in chosen(models):
        folder, entries = scratch / name, {}
        for component, (kind, config) in model.networks.items():
            with torch.device("meta"):
                network = build(kind, config)
            is_encoder = component == "text_encoder"
            (network.config.save_pretrained if is_encoder else network.save_config)(folder / component)
            shapes = {key: list(each.shape) for key, each in network.state_dict().items() if key != "lm_head.weight"}  # Burnish reads no head.
            save_zeros(shapes, folder / component / ("model.safetensors" if is_encoder else "diffusion_pytorch_model.safetensors"))
            entries[component] = ["transformers" if is_encoder else "diffusers", kind]
            print(f"{name}, {component}: {network.num_parameters():,} parameters")
        copy_golden_tokenizers(folder, model)
        save_index(folder, model, entries)
        file = scratch / f"{name}.safetensors"
        save_zeros(export_whole(folder, file, "--format", "single-file"), file)
        export_whole(file, scratch / "alone.safetensors", "--format", "comfy", f"--set=model.tokenizer={folder}", "--set=model.distilled=false")


def check_kanji(scratch: Path) -> None:
    run, start = scratch / "run", time.monotonic()
    burnish("example", "kanji", scratch / "kanji")
    burnish("train", "kanji-flux", "--data", scratch / "kanji", "--out", run)
    lines = [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]
    print(f"{lines[-1]['step']} steps in {time.monotonic() - start:.0f} s; val_loss {lines[0]['val_loss']:.3f} to {lines[-1]['val_loss']:.4f}")
    burnish("export", run, "--format", "diffusers", "--out", scratch / "learnt")
    pipeline, files = load_flow_pipeline(scratch / "learnt"), [Image.open(file) for file in sorted((run / "targets").iterdir())]
    samples = [Sample(file.text["prompt"], "euler", 10, 1.0, 1234) for file in files]  # No sample has this seed.
    ours = [generate_with_burnish(each, scratch, "--checkpoint", run) for each in samples]
    require_agreement([psnr(image, generate_with_flow(pipeline, each, max_sequence_length=16)) for image, each in zip(ours, samples)])
    scores = np.array([[psnr(image, np.array(file)) for file in files] for image in ours])
    own = int((scores.argmax(1) == range(len(files))).sum())
    print(f"{own} of {len(files)} are nearest to their own target, at {scores.diagonal().mean():.1f} dB on average")
    assert own == len(files)


parser = argparse.ArgumentParser(usage=__doc__)
parser.add_argument("checks", nargs="*", default=["files", "wide", "published", "kanji"])
parser.add_argument("--qwen", type=Path)
parser.add_argument("--only", action="append")
options = parser.parse_args()
for check in options.checks:
    with tempfile.TemporaryDirectory() as folder:
        globals()[f"check_{check}"](Path(folder))
