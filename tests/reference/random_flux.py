"""FLUX pipelines with random weights: tiny ones, and ones of full width."""

import json
import shutil
from collections.abc import Callable
from pathlib import Path

import torch
from common import MINI_SD, ROOT
from diffusers import AutoencoderKL, AutoencoderKLFlux2, Flux2Transformer2DModel, FluxTransformer2DModel
from golden import TEXTS
from random_models import CLIP_L, VAE, save_network, save_quickly, vae_shape
from transformers import CLIPTextConfig, CLIPTextModel, Qwen2Tokenizer, Qwen3Config, Qwen3ForCausalLM, T5Config, T5EncoderModel, T5Tokenizer

SCHEDULER = {"_class_name": "FlowMatchEulerDiscreteScheduler", "shift": 3.0, "use_dynamic_shifting": True}
FLUX1_VAE = {"latent_channels": 16, "scaling_factor": 0.3611, "shift_factor": 0.1159, "use_quant_conv": False, "use_post_quant_conv": False}
T5_XXL = {"d_model": 4096, "d_ff": 10240, "num_heads": 64, "num_layers": 24, "feed_forward_proj": "gated-gelu"}
QWEN3_4B = {"hidden_size": 2560, "intermediate_size": 9728, "num_hidden_layers": 36, "num_key_value_heads": 8, "rope_theta": 1e6, "tie_word_embeddings": True}
KLEIN_4B = {"num_layers": 5, "num_single_layers": 20, "num_attention_heads": 24, "joint_attention_dim": 7680, "guidance_embeds": False}

FULL_FLUX1 = {"transformer": {"guidance_embeds": True}, "vae": VAE | FLUX1_VAE, "text_encoder": CLIP_L, "text_encoder_2": T5_XXL}
FULL_KLEIN = {"transformer": KLEIN_4B, "vae": VAE, "text_encoder": QWEN3_4B}

TINY = {"num_layers": 1, "num_single_layers": 2, "num_attention_heads": 2, "attention_head_dim": 16}
TINY_VAE = vae_shape((4, 8), layers_per_block=1, norm_num_groups=2)
TINY_FLUX1 = {
    "transformer": TINY | {"joint_attention_dim": 8, "pooled_projection_dim": 4, "guidance_embeds": True, "axes_dims_rope": (4, 6, 6)},
    "vae": TINY_VAE | FLUX1_VAE,
    "text_encoder": {"vocab_size": 3514, "hidden_size": 4, "intermediate_size": 8, "num_hidden_layers": 2, "num_attention_heads": 1},
    "text_encoder_2": T5_XXL | {"vocab_size": 1000, "d_model": 8, "d_ff": 16, "d_kv": 6, "num_heads": 2, "num_layers": 2},
}
TINY_KLEIN = {
    "transformer": KLEIN_4B | TINY | {"in_channels": 16, "joint_attention_dim": 24, "axes_dims_rope": (4, 4, 4, 4)},
    "vae": TINY_VAE | {"latent_channels": 4, "decoder_block_out_channels": (4, 6)},
    "text_encoder": QWEN3_4B | {"vocab_size": 600, "hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 29, "initializer_range": 0.2}
    | {"num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 4},
}

# The published template, as far as a user's turn with thinking turned off goes.
CHAT = "<|im_start|>user\n{{ messages[0].content }}<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n\n\n"
QWEN_TEXTS = ["DON'T I'M we'LL x'ſ", "a\n\n  b \n c  \r\n\td   ", "x!!\n\ny ?? z\t#tag (word) _a", "a <think> b<|im_end|>", "\n"]


def build(name: str, config: dict, is_klein: bool) -> torch.nn.Module:
    if name == "transformer":
        return (Flux2Transformer2DModel if is_klein else FluxTransformer2DModel)(**config)
    if name == "vae":
        return (AutoencoderKLFlux2 if is_klein else AutoencoderKL)(**config)
    if name == "text_encoder_2":
        return T5EncoderModel(T5Config(**config))
    return Qwen3ForCausalLM(Qwen3Config(**config)) if is_klein else CLIPTextModel(CLIPTextConfig(**config, bos_token_id=3512, eos_token_id=3513))


def save_tokenizers(folder: Path, shapes: dict) -> None:
    """Qwen's is learnt from the test texts, and T5's is cut to its first pieces if the encoder has too few for all."""
    if "text_encoder_2" not in shapes:
        tokenizer = Qwen2Tokenizer().train_new_from_iterator((TEXTS + QWEN_TEXTS + [CHAT]) * 2, 590)
        tokenizer.add_tokens(["<|im_start|>", "<|im_end|>", "<think>", "</think>"])
        tokenizer.chat_template = CHAT
        tokenizer.save_pretrained(folder / "tokenizer")
        return
    shutil.copytree(MINI_SD / "tokenizer", folder / "tokenizer", ignore=shutil.ignore_patterns("tokenizer.json", "*_config.json"))
    (folder / "tokenizer/tokenizer_config.json").write_text('{"model_max_length": 77}\n')
    if tokens := shapes["text_encoder_2"].get("vocab_size"):
        pieces = json.loads(T5Tokenizer.from_pretrained(ROOT / "resources/t5").backend_tokenizer.to_str())["model"]["vocab"]
        T5Tokenizer([tuple(each) for each in pieces[:tokens]], extra_ids=0).save_pretrained(folder / "tokenizer_2")
    else:
        shutil.copytree(ROOT / "resources/t5", folder / "tokenizer_2")


def copy_golden_tokenizers(folder: Path, shapes: dict) -> None:
    """Quicker, and transformers then needs neither SentencePiece nor protobuf."""
    golden = ROOT / "tests/golden" / ("tiny-flux1" if "text_encoder_2" in shapes else "tiny-klein")
    for tokenizer in golden.glob("model/tokenizer*"):
        shutil.copytree(tokenizer, folder / tokenizer.name)


def save_flux(folder: Path, shapes: dict, scheduler: dict = SCHEDULER, add_tokenizers: Callable[[Path, dict], None] = save_tokenizers) -> None:
    torch.manual_seed(0)
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "scheduler").mkdir(parents=True)
    is_klein = "text_encoder_2" not in shapes
    index = {"_class_name": "Flux2KleinPipeline" if is_klein else "FluxPipeline", "scheduler": ["diffusers", scheduler["_class_name"]]}
    for name, config in shapes.items():
        with torch.device("meta"):
            outline = build(name, config, is_klein)
        index[name] = [type(outline).__module__.partition(".")[0], type(outline).__name__]
        if outline.num_parameters() > 2e8:
            save_quickly(outline, folder / name, torch.bfloat16)
            continue
        network = build(name, config, is_klein)
        if name in ("vae", "transformer"):  # Otherwise an image would hardly depend on the transformer.
            (network.decoder.conv_in if name == "vae" else network.proj_out).weight.data *= 4
        if hasattr(network, "bn"):
            network.bn.running_mean.normal_(0, 0.3)
            network.bn.running_var.uniform_(0.5, 2)
        save_network(network, folder / name, torch.bfloat16)
    add_tokenizers(folder, shapes)
    tokenizers = {"tokenizer": "Qwen2Tokenizer"} if is_klein else {"tokenizer": "CLIPTokenizer", "tokenizer_2": "T5Tokenizer"}
    index |= {name: ["transformers", kind] for name, kind in tokenizers.items()}
    for name, content in {"model_index.json": index, "scheduler/scheduler_config.json": scheduler}.items():
        (folder / name).write_text(json.dumps(content, indent=2) + "\n")


def with_blocks(shapes: dict, double: int, single: int) -> dict:
    """The transformer stays as wide, and the text encoders get the fewest layers."""
    fewer = {"transformer": {"num_layers": double, "num_single_layers": single}, "text_encoder_2": {"num_layers": 1}, "text_encoder": {"num_hidden_layers": 4}}
    return {name: config | fewer.get(name, {}) for name, config in shapes.items()}
