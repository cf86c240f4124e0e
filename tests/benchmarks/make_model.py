"""Writes a model with random weights in half precision, for a benchmark.

    make_model.py NAME FOLDER
"""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "reference"))

from random_flow import FULL_FLUX1, FULL_FLUX3, FULL_KLEIN, FULL_Z_IMAGE, TINY_FLUX1, TINY_FLUX3, TINY_KLEIN, TINY_Z_IMAGE
from random_flow import FULL_ANIMA, FULL_KREA2, FULL_QWEN21, TINY_ANIMA, TINY_KREA2, TINY_QWEN21
from random_flow import Model, copy_golden_tokenizers, save_model, shortened
from random_models import CLIP_G, CLIP_L, FULL_SIZE, SDXL, VAE, save_pipeline, save_sdxl_quickly, vae_shape

# Wider than the golden one, so that its layers are quantised and its heads get a GPU's fused attention.
TINY_UNET = SDXL | {"sample_size": 16, "block_out_channels": (32, 32, 64), "attention_head_dim": (1, 1, 2), "layers_per_block": 1}
TINY_UNET |= {"transformer_layers_per_block": 1, "norm_num_groups": 8, "cross_attention_dim": 32}
TINY_UNET |= {"addition_time_embed_dim": 8, "projection_class_embeddings_input_dim": 64}
# SDXL's 70 transformer blocks, which call the same operators at any width. Its LoRAs are large enough for 8-bit moments.
NARROW_UNET = TINY_UNET | {"block_out_channels": (32, 256, 256), "layers_per_block": 2, "transformer_layers_per_block": (1, 2, 10)}
NARROW_UNET |= {"attention_head_dim": (1, 4, 4), "cross_attention_dim": 256, "projection_class_embeddings_input_dim": 176}
TINY_CLIP = {"vocab_size": 3514, "hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "projection_dim": 16}
NARROW_CLIP = TINY_CLIP | {"hidden_size": 128, "projection_dim": 128}
FLOW_MODELS = {"klein": (FULL_KLEIN, TINY_KLEIN), "flux1": (FULL_FLUX1, TINY_FLUX1), "flux3": (FULL_FLUX3, TINY_FLUX3), "z-image": (FULL_Z_IMAGE, TINY_Z_IMAGE),
               "anima": (FULL_ANIMA, TINY_ANIMA), "krea2": (FULL_KREA2, TINY_KREA2), "qwen21": (FULL_QWEN21, TINY_QWEN21)}


def flow(model: Model) -> Callable[[Path], None]:
    return partial(save_model, model=model, add_tokenizers=copy_golden_tokenizers)


MAKERS: dict[str, Callable[[Path], object]] = {
    "sd1": lambda folder: save_pipeline(folder, *FULL_SIZE["sd1"]),
    "sdxl": lambda folder: save_sdxl_quickly(folder, SDXL, VAE, CLIP_L, CLIP_G),
    "narrow-sdxl": lambda folder: save_sdxl_quickly(folder, NARROW_UNET, vae_shape((8, 8), norm_num_groups=2), NARROW_CLIP, NARROW_CLIP),
    "tiny-sdxl": lambda folder: save_sdxl_quickly(folder, TINY_UNET, vae_shape((8, 8), norm_num_groups=2), TINY_CLIP, TINY_CLIP),
}
for family, (full, tiny) in FLOW_MODELS.items():
    MAKERS |= {family: flow(full), f"short-{family}": flow(shortened(full)), f"tiny-{family}": flow(tiny)}

if __name__ == "__main__":
    name, destination = sys.argv[1:]
    unfinished = Path(f"{destination}.partial")
    MAKERS[name](unfinished)
    unfinished.rename(destination)
