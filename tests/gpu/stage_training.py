"""Stage 1: the kanji example learns, tiny models train and caption as on the CPU, and a full-size SDXL LoRA runs."""

import json
import shutil
from functools import partial
from statistics import mean

from jobs import as_options, has_stepped, job_figures, large_job, memory_plan, psnr, read_metrics
from models import make_ahead, random_model
from parts import ROOT, Part, PartRun, Skipped, Stage, require
from process import CommandFailed
from round_trip import round_trip, variants_of
from sizes import PRESETS, Sizes


def doctor(run: PartRun) -> None:
    try:
        run.figures["report"] = json.loads(run.burnish("doctor", "--json", "--devices", run.kit.device.name).output)
    except CommandFailed as failure:
        run.figures["report"] = failure.measurement.output
        raise


def kanji(precision: str, run: PartRun) -> None:
    kit, folder = run.kit, run.scratch / "run"
    if precision == "bf16" and kit.half_precision != "bf16":
        raise Skipped("This GPU has no bf16.")
    goal = kit.sizes.kanji[precision]
    steps = goal.steps
    settings = {"precision": precision, "steps": steps, "preview.every_steps": steps, "validate.every_steps": steps}
    run.burnish("train", "--data", kit.folder / "data/kanji", "--out", folder, "--devices", kit.device.name, *as_options(settings))
    metrics, targets = read_metrics(folder), list((folder / "targets").glob("*.png"))
    val_loss = [metrics[0]["val_loss"], metrics[-1]["val_loss"]]
    scores = [mean(psnr(each, folder / f"samples/step-{step:08}" / each.name) for each in targets) for step in (0, steps)]
    run.figures |= {"val_loss": val_loss, "psnr": scores, "skipped_steps": sum("skipped" in line for line in metrics)}
    require(val_loss[1] < val_loss[0] / goal.val_loss_factor, "val_loss fell too little.")
    require(scores[1] > scores[0] + goal.psnr_gain, "The samples are too far from their targets.")


def captions(model: str, run: PartRun) -> None:
    """A tiny random captioner writes in fp32 what it writes on the CPU, and also runs in its default precision."""
    golden, written = ROOT / "tests/golden/captioners", []
    run.environment = {**run.environment, "XDG_DATA_HOME": str(run.scratch)}
    for device, precision in (("cpu", "fp32"), (run.kit.device.name, "fp32"), (run.kit.device.name, "auto")):
        folder = run.scratch / str(len(written))
        folder.mkdir()
        for image in golden.glob("*.png"):
            shutil.copy(image, folder)
        job = run.burnish("caption", folder, "--model", golden / model, "--skip-check", "--trigger", "zxy", "--max-tokens", 12, "--devices", device, "--precision", precision)
        written.append(sorted(job.output.splitlines()))
    run.figures["captions"] = written
    require(written[0] == written[1], "The captions differ from the CPU's.")


def sdxl_defaults(run: PartRun) -> None:
    """The start of a run that has the preset's length, samples and validation."""
    folder, steps = run.scratch / "run", 2 * run.kit.sizes.job_steps
    job = run.burnish("train", *large_job(run, "sdxl", {}), "--out", folder, "--stop-at", steps, milestone=partial(has_stepped, folder))
    run.figures |= job_figures(job, folder, steps) | {"plan": memory_plan(folder)}
    require(any(folder.glob("samples/*/*.png")) and any(folder.glob("exports/*.safetensors")), "It left no sample, or no LoRA file.")


def parts(sizes: Sizes) -> Stage:
    learning = [Part(f"kanji-{precision}", partial(kanji, precision), share=0.8) for precision in sizes.kanji]
    round_trips = [Part(f"tiny-{family}-{variant}", partial(round_trip, family, variant), share=0.3) for family in PRESETS for variant in variants_of(family)]
    tiny_models = [Part(f"make-tiny-{family}", partial(random_model, name=f"tiny-{family}")) for family in PRESETS]
    captioners = [Part(f"caption-{model}", partial(captions, model)) for model in ("smol-vlm", "qwen3-vl", "tagger")]
    return [[Part("doctor", doctor)], tiny_models, [*learning, Part("make-sdxl", partial(make_ahead, "sdxl")), *round_trips, *captioners],
            [Part("sdxl-defaults", sdxl_defaults)]]
