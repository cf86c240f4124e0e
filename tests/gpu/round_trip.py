"""A tiny model goes through train, stop, resume, sample and export on the device, against a straight run and the CPU."""

import shutil
from itertools import takewhile
from pathlib import Path

from jobs import as_options, checked_steps, last_checkpoint, psnr
from models import random_model
from parts import PartRun, require

STEPS, STOP_AT, SIDE, PROMPT, SAMPLING_STEPS, SEED = 4, 2, 32, "zxy water", 3, 1
# Of the losses and of the gradients' norms, by the precision on the device, against fp32 on the CPU.
TOLERANCES, LEAST_PSNR = {"fp32": (0.001, 0.01), "fp16": (0.01, 0.1), "bf16": (0.01, 0.1)}, 40
EXACT_SAVINGS = ("recompute", "some-blocks", "unload-encoders", "offload-blocks")
ADAPTED = {"sdxl": "unet.*.attentions.*", "z-image": "transformer.layers.*"}

COMMON = {
    "steps": STEPS, "batch_size": 2, "resolution": SIDE, "seed": SEED, "deterministic": True, "data.0.trigger": "zxy", "schedule.name": "constant",
    "validate.every_steps": 0, "preview": {"every_steps": STEPS, "pictures": 0, "prompts": [PROMPT], "steps": SAMPLING_STEPS, "guidance": 2},
}
# Each is the settings of the one group, and those of the recipe.
VARIANTS: dict[str, tuple[dict[str, object], dict[str, object]]] = {
    **{method: ({"method": method}, {}) for method in ("lora", "dora", "loha", "lokr")},
    "full": ({"method": "full", "lr": 3e-3}, {}),
    "embedding": ({"method": "embedding", "match": [], "token": "zxy", "lr": 0.3}, {}),
    "fp16": ({}, {"precision": "fp16"}),
    "fp32": ({}, {"precision": "fp32", "tf32": False}),
    "fastest-kernels": ({}, {"deterministic": False}),
    "recompute": ({}, {"memory.recompute": True}),
    "unload-encoders": ({}, {"memory.unload_encoders": True}),
    "offload-blocks": ({}, {"memory.offload_blocks": 2}),
    "ema-on-host": ({}, {"ema": 0.9, "memory.ema_on_host": True}),
    "micro-batch": ({}, {"micro_batch": 1}),
    "tile-vae": ({}, {"memory.tile_vae": "always"}),
    "int8": ({}, {"memory.base": "int8", "matmul": "plain"}),
    "int8-matmul": ({}, {"matmul": "int8"}),
    "some-blocks": ({}, {"memory.recompute": True, "memory.recompute_blocks": 3}),
    "nf4": ({}, {"memory.base": "nf4", "memory.offload_blocks": 2, "memory.recompute": True}),
    "adamw8bit": ({"rank": 128, "lr": 3e-3}, {"optimizer.name": "adamw8bit"}),  # Smaller tensors keep their moments in fp32.
    "editing": ({}, {}),  # Each image is its own reference.
    "adafactor": ({}, {"optimizer.name": "adafactor"}),
}


def variants_of(family: str) -> list[str]:
    """SDXL and FLUX.1 go through all, and the other families share most of their code with those."""
    if family in ("sdxl", "flux1"):
        return [name for name in VARIANTS if name != "editing"]
    return ["lora", "full", "fp16", "fastest-kernels", "nf4", *["editing"] * (family in ("klein", "flux3", "qwen21"))]


def relative_error(found: list[float], expected: list[float]) -> float:
    return round(max(abs(a - b) / b for a, b in zip(found, expected, strict=True)), 5)


def compare_steps(run: PartRun, on_device: Path, on_cpu: Path, precision: str) -> None:
    found, expected = checked_steps(on_device, STEPS), checked_steps(on_cpu, STEPS)
    applied = len(list(takewhile(lambda step: "skipped" not in step, found)))
    # At its first scale, the loss scaler skips any step with a gradient above 1, and the two runs part there.
    require(applied >= (2 if precision == "fp16" else STEPS), "A step was skipped.")
    found, expected = found[:applied], expected[:applied]
    run.figures["loss_error"] = relative_error(*([step["loss"] for step in steps] for steps in (found, expected)))
    run.figures["grad_norm_error"] = relative_error(*([step["groups"]["trained"]["grad_norm"] for step in steps] for steps in (found, expected)))
    loss_tolerance, grad_norm_tolerance = TOLERANCES[precision]
    require(run.figures["loss_error"] < loss_tolerance, "Its losses are not the CPU's.")
    require(run.figures["grad_norm_error"] < grad_norm_tolerance, "Its gradients are not the CPU's.")


def require_same_state(first: Path, second: Path, problem: str) -> None:
    files = list(last_checkpoint(first).glob("*.safetensors"))
    require(bool(files) and all(file.read_bytes() == (second / file.relative_to(first)).read_bytes() for file in files), problem)


def round_trip(family: str, variant: str, run: PartRun) -> None:
    model, device = random_model(run, f"tiny-{family}"), run.kit.device.name
    straight, resumed, on_cpu, export = (run.scratch / name for name in ("straight", "resumed", "on-cpu", "export.safetensors"))
    group, settings = VARIANTS[variant]
    group = {"name": "trained", "match": ADAPTED.get(family, "transformer.*_blocks.[0-9]*"), "rank": 4, "lr": 0.02, **group}
    settings = {**COMMON, **({} if family == "sdxl" else {"model.text_tokens": 16}), "groups": [group], "precision": run.kit.half_precision, **settings}
    images = run.kit.folder / "data/kanji"
    if variant == "editing":
        settings["data.0.references"] = str(shutil.copytree(images, run.scratch / "references"))
    train = ["train", "--model", model, "--data", images, *as_options(settings)]

    run.burnish(*train, "--devices", device, "--out", straight)
    run.burnish(*train, "--devices", device, "--out", resumed, "--stop-at", STOP_AT)
    run.burnish("resume", resumed)
    if settings["deterministic"]:
        require_same_state(straight, resumed, "After a resume, its state is not that of a straight run.")
    if variant in EXACT_SAVINGS:
        plain = run.scratch / "plain"
        run.burnish(*train, "--set=memory=auto", "--devices", device, "--out", plain)
        require_same_state(straight, plain, "Its state is not that of a run without this saving.")

    run.burnish(*train, "--devices", "cpu", "--set=precision=fp32", "--out", on_cpu)
    compare_steps(run, resumed, on_cpu, settings["precision"])

    sampled, exported, untrained = run.scratch / "sampled.png", run.scratch / "exported.png", "samples/step-00000000/00.png"
    sample = ["sample", "--prompt", PROMPT, "--seed", SEED, "--steps", SAMPLING_STEPS, "--guidance", 2, "--width", SIDE, "--height", SIDE]
    run.burnish(*sample, "--checkpoint", resumed, "--set=memory.tile_vae=never", "--devices", device, "--precision", settings["precision"], "--out", sampled)
    run.burnish("export", resumed, "--format", "torch" if variant == "full" else "comfy", "--out", export)
    text_tokens = as_options({key: value for key, value in settings.items() if key.startswith("model.")})
    run.burnish(*sample, "--model", model, *text_tokens, "--lora", export, "--devices", "cpu", "--precision", "fp32", "--out", exported)
    run.figures |= {"preview_psnr": psnr(straight / untrained, on_cpu / untrained), "export_psnr": psnr(sampled, exported),
                    "untrained_psnr": psnr(sampled, on_cpu / untrained)}
    require(run.figures["preview_psnr"] > LEAST_PSNR, "Its sample is not the CPU's.")
    require(run.figures["export_psnr"] > max(LEAST_PSNR, run.figures["untrained_psnr"]), "Its sample is not what the CPU generates from the export.")
