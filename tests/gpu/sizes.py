"""What differs between a run on a GPU and its dry run with --cpu."""

from dataclasses import dataclass

PRESETS = {"sdxl": "sdxl", "klein": "flux2", "z-image": "z-image", "flux3": "flux3", "flux1": "flux1",  # By family.
           "anima": "anima", "qwen21": "qwen-image-2.1", "krea2": "krea2"}
DISK_GIB = {"sdxl": 7, "klein": 15, "z-image": 20, "flux3": 20, "flux1": 32, "anima": 6, "qwen21": 31, "krea2": 33}
RANKS = dict.fromkeys(PRESETS, 16) | dict.fromkeys(("flux3", "anima", "krea2"), 32)  # As in those presets.
CONTEXT_BYTES = 2 << 30  # The most that a process takes of a GPU with a tiny model, or with none.


@dataclass(frozen=True)
class LearningGoal:
    steps: int
    val_loss_factor: float  # By which it must fall.
    psnr_gain: float  # Of the samples against the dataset, in dB.


@dataclass(frozen=True)
class Sizes:
    kanji: dict[str, LearningGoal]  # By precision.
    model_prefix: str  # Of the names in make_model.py.
    resolution: int
    job_steps: int
    preview_steps: int
    compile_backend: str
    free_gib: tuple[float, ...]
    must_train_gib: dict[str, float]  # By family, the least of those in which a refusal is a failure.


ON_GPU = Sizes(
    kanji={"bf16": LearningGoal(600, 30, 12), "fp16": LearningGoal(600, 30, 12)},
    model_prefix="",
    resolution=1024,
    job_steps=10,
    preview_steps=8,
    compile_backend="inductor",
    free_gib=(23, 15, 11, 7),
    must_train_gib={"sdxl": 7, "klein": 11, "z-image": 11, "flux3": 11, "flux1": 15, "anima": 7, "qwen21": 11, "krea2": 15},
)
ON_CPU = Sizes(
    kanji={"bf16": LearningGoal(100, 10, 8), "fp16": LearningGoal(8, 2, 0.1)},  # Most processors only emulate fp16.
    model_prefix="tiny-",
    resolution=32,
    job_steps=3,
    preview_steps=2,
    compile_backend="aot_eager",  # It traces as `inductor` does, and needs no C++ compiler.
    free_gib=(1, 0.125),
    must_train_gib=dict.fromkeys(PRESETS, 1),
)
