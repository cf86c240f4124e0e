"""Writes tests/golden: mini-sd, the starter, and tiny random models that between them have every shape we support."""

from common import MINI_SD, ROOT, STARTER, Sample
from golden import FULL, LORA, record_model
from random_models import SD1_SCHEDULER, SD2_SCHEDULER, SDXL, save_ddpm, save_pipeline, save_sdxl, vae_shape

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

sd14 = {"block_out_channels": (4, 8, 12, 12), "attention_head_dim": 2, "cross_attention_dim": 8, "norm_num_groups": 2, "sample_size": 16}
sd14_vae = vae_shape((2, 4, 6, 6), layers_per_block=2, norm_num_groups=2)
save_pipeline(GOLDEN / "tiny-sd14/model", sd14, sd14_vae, {**TEXT, "num_hidden_layers": 12}, SD1_SCHEDULER, sd2=False)
record_model(GOLDEN / "tiny-sd14/model", GOLDEN / "tiny-sd14", [Sample("water", each, 6, 2.0, 1, 72, 72) for each in ("ddpm", "ddim")], None)

sdxl = {**SDXL, "block_out_channels": (4, 8, 12), "attention_head_dim": (1, 2, 3), "transformer_layers_per_block": (1, 1, 2)}
sdxl |= {"cross_attention_dim": 20, "addition_time_embed_dim": 4, "projection_class_embeddings_input_dim": 36}
second = {**TEXT, "hidden_size": 12, "projection_dim": 12, "hidden_act": "gelu"}
save_sdxl(GOLDEN / "tiny-sdxl/model", {**sdxl, "norm_num_groups": 2, "sample_size": 16}, VAE, TEXT, second)
record_model(GOLDEN / "tiny-sdxl/model", GOLDEN / "tiny-sdxl", samples(32), None)

ddpm = {"block_out_channels": (8, 16), "norm_num_groups": 2, "sample_size": 16, "attention_head_dim": 4, "norm_eps": 1e-6}
ddpm |= {"down_block_types": ["DownBlock2D", "AttnDownBlock2D"], "up_block_types": ["AttnUpBlock2D", "UpBlock2D"]}
save_ddpm(GOLDEN / "tiny-ddpm/model", {**ddpm, "downsample_padding": 0, "flip_sin_to_cos": False, "freq_shift": 1})
ddpm_samples = [Sample("", sampler, steps, 1.0, 1, 16, 16) for sampler, steps in (("ddim", 12), ("ddpm", 7), ("ddpm", 50))]
record_model(GOLDEN / "tiny-ddpm/model", GOLDEN / "tiny-ddpm", ddpm_samples, None)
