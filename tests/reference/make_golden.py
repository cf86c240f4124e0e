"""Writes tests/golden: mini-sd, the starter, and two tiny random models that between them have every shape we support."""

from common import MINI_SD, ROOT, STARTER, Sample
from golden import FULL, LORA, record_model
from random_models import SD1_SCHEDULER, SD2_SCHEDULER, save_pipeline, vae_shape

GOLDEN = ROOT / "tests/golden"
UNET = {
    "block_out_channels": (8, 16),
    "down_block_types": ["CrossAttnDownBlock2D", "DownBlock2D"],
    "up_block_types": ["UpBlock2D", "CrossAttnUpBlock2D"],
    "cross_attention_dim": 8,
    "norm_num_groups": 2,
    "sample_size": 8,
}
VAE = vae_shape((4, 8), layers_per_block=2, norm_num_groups=2)
TEXT = {"vocab_size": 3514, "hidden_size": 8, "intermediate_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2}


def samples(side: int) -> list[Sample]:
    return [
        Sample("water", "ddim", 12, 2.0, 1, side, side),
        Sample("Café, ¡fire!", "ddim", 7, 1.0, 2, side + 8, side),
        Sample("", "euler", 12, 1.0, 3, side, side),
        Sample("tree", "euler", 7, 3.5, 4, side, side + 8, negative="one"),
    ]


record_model(MINI_SD, GOLDEN / "mini-sd", samples(64), None)
record_model(STARTER, GOLDEN / "starter", samples(64), None)

linspace = {**SD1_SCHEDULER, "timestep_spacing": "linspace"}
bk_sdm = {**UNET, "attention_head_dim": 2, "layers_per_block": 1, "mid_block_type": None}
save_pipeline(GOLDEN / "tiny-sd1/model", bk_sdm, VAE, TEXT, linspace, sd2=False)
record_model(GOLDEN / "tiny-sd1/model", GOLDEN / "tiny-sd1", samples(16), FULL)

sd2 = {**UNET, "attention_head_dim": (2, 4), "use_linear_projection": True, "upcast_attention": True}
trailing = {**SD2_SCHEDULER, "timestep_spacing": "trailing"}
save_pipeline(GOLDEN / "tiny-sd2/model", sd2, VAE, {**TEXT, "hidden_act": "gelu"}, trailing, sd2=True, shard_size="100KB")
record_model(GOLDEN / "tiny-sd2/model", GOLDEN / "tiny-sd2", samples(16), LORA)
