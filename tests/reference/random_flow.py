"""Flow-matching pipelines with random weights: tiny ones, and ones of full width."""

import json
import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

import diffusers
import torch
import transformers
from common import MINI_SD, ROOT
from golden import TEXTS
from random_models import CLIP_L, VAE, save_network, save_quickly, vae_shape
from transformers import Qwen2Tokenizer, T5Tokenizer

SCHEDULER = {"_class_name": "FlowMatchEulerDiscreteScheduler", "shift": 3.0, "use_dynamic_shifting": True}
FLUX1_VAE = {"latent_channels": 16, "scaling_factor": 0.3611, "shift_factor": 0.1159, "use_quant_conv": False, "use_post_quant_conv": False}
T5_XXL = {"d_model": 4096, "d_ff": 10240, "num_heads": 64, "num_layers": 24, "feed_forward_proj": "gated-gelu"}
QWEN3_4B = {"hidden_size": 2560, "intermediate_size": 9728, "num_hidden_layers": 36, "num_key_value_heads": 8, "rope_theta": 1e6, "tie_word_embeddings": True}
KLEIN_4B = {"num_layers": 5, "num_single_layers": 20, "num_attention_heads": 24, "joint_attention_dim": 7680, "guidance_embeds": False}

QWEN3_VL_4B = {
    "text_config": QWEN3_4B | {"rope_theta": 5e6},
    "vision_config": {"depth": 24, "hidden_size": 1024, "intermediate_size": 4096, "out_hidden_size": 2560, "deepstack_visual_indexes": [5, 11, 17]},
    "tie_word_embeddings": True,
}
QWEN3_VL_8B = {
    "text_config": QWEN3_VL_4B["text_config"] | {"hidden_size": 4096, "intermediate_size": 12288, "tie_word_embeddings": False},
    "vision_config": {"out_hidden_size": 4096},
    "tie_word_embeddings": False,
}
QWEN3_06B = QWEN3_4B | {"hidden_size": 1024, "intermediate_size": 3072, "num_hidden_layers": 28, "num_attention_heads": 16}
ANIMA = {"num_attention_heads": 16, "rope_scale": (1.0, 4.0, 4.0), "extra_pos_embed_type": None}
VISION_TOKENS = ["<|vision_start|>", "<|vision_end|>", "<|image_pad|>"]


@dataclass(frozen=True)
class Model:
    pipeline: str
    networks: dict[str, tuple[str, dict]]  # By component: its class and its config.
    scheduler: dict | None  # None for a modular pipeline, whose blocks bring their own.
    tokenizers_of: str  # The golden model that has them.
    settings: dict = field(default_factory=dict)  # In its index.

    def changed(self, **configs: dict) -> "Model":
        return replace(self, networks={name: (kind, config | configs.get(name, {})) for name, (kind, config) in self.networks.items()})


FULL_FLUX1 = Model("FluxPipeline", {"transformer": ("FluxTransformer2DModel", {"guidance_embeds": True}), "vae": ("AutoencoderKL", VAE | FLUX1_VAE),
                   "text_encoder": ("CLIPTextModel", CLIP_L | {"bos_token_id": 3512, "eos_token_id": 3513}), "text_encoder_2": ("T5EncoderModel", T5_XXL)}, SCHEDULER, "tiny-flux1")
FULL_KLEIN = Model("Flux2KleinPipeline", {"transformer": ("Flux2Transformer2DModel", KLEIN_4B), "vae": ("AutoencoderKLFlux2", VAE),
                   "text_encoder": ("Qwen3ForCausalLM", QWEN3_4B)}, SCHEDULER, "tiny-klein")
FULL_FLUX3 = Model("Flux3ModularPipeline", {"transformer": ("Flux3Transformer2DModel", {}), "vae": ("AutoencoderKLFlux2", VAE),
                   "text_encoder": ("Qwen3VLForConditionalGeneration", QWEN3_VL_4B)}, None, "tiny-flux3")
FULL_Z_IMAGE = Model("ZImagePipeline", {"transformer": ("ZImageTransformer2DModel", {"axes_lens": (1536, 512, 512)}), "vae": ("AutoencoderKL", VAE | FLUX1_VAE),
                     "text_encoder": ("Qwen3ForCausalLM", QWEN3_4B)}, SCHEDULER | {"use_dynamic_shifting": False}, "tiny-z-image")
FULL_ANIMA = Model("AnimaModularPipeline", {"transformer": ("CosmosTransformer3DModel", ANIMA), "vae": ("AutoencoderKLQwenImage", {}),
                   "text_encoder": ("Qwen3Model", QWEN3_06B), "text_conditioner": ("AnimaTextConditioner", {})}, FULL_Z_IMAGE.scheduler, "tiny-anima")
FULL_KREA2 = Model("Krea2Pipeline", {"transformer": ("Krea2Transformer2DModel", {}), "vae": ("AutoencoderKLQwenImage", {}),
                   "text_encoder": ("Qwen3VLModel", QWEN3_VL_4B)}, SCHEDULER | {"max_image_seq_len": 6400}, "tiny-krea2", {"is_distilled": False})
FULL_QWEN21 = Model("QwenImage21Pipeline", {"transformer": ("QwenImage21Transformer2DModel", {}), "vae": ("AutoencoderKLQwenImage21", {}),
                    "text_encoder": ("Qwen3VLForConditionalGeneration", QWEN3_VL_8B)},
                    SCHEDULER | {"max_shift": 0.9, "max_image_seq_len": 8192, "shift_terminal": 0.02}, "tiny-qwen21")

TINY = {"num_layers": 1, "num_single_layers": 2, "num_attention_heads": 2, "attention_head_dim": 16}
TINY_VAE = vae_shape((4, 8), layers_per_block=1, norm_num_groups=2)
TINY_FLUX2_VAE = TINY_VAE | {"latent_channels": 4, "decoder_block_out_channels": (4, 6)}
TINY_QWEN = {"vocab_size": 600, "hidden_size": 8, "intermediate_size": 8, "initializer_range": 0.2, "num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 4}
TINY_FLUX1 = FULL_FLUX1.changed(
    transformer=TINY | {"joint_attention_dim": 8, "pooled_projection_dim": 4, "axes_dims_rope": (4, 6, 6)},
    vae=TINY_VAE,
    text_encoder={"vocab_size": 3514, "hidden_size": 4, "intermediate_size": 8, "num_hidden_layers": 2, "num_attention_heads": 1},
    text_encoder_2={"vocab_size": 1000, "d_model": 8, "d_ff": 16, "d_kv": 6, "num_heads": 2, "num_layers": 2},
)
TINY_KLEIN = FULL_KLEIN.changed(
    transformer=TINY | {"in_channels": 16, "joint_attention_dim": 24, "axes_dims_rope": (4, 4, 4, 4)},
    vae=TINY_FLUX2_VAE,
    text_encoder=TINY_QWEN | {"num_hidden_layers": 29},
)
TINY_FLUX3 = FULL_FLUX3.changed(
    transformer=TINY | {"in_channels": 16, "cond_in_channels": 16, "joint_attention_dim": 64, "axes_dims_rope": (4, 4, 4, 4), "timestep_channels": 32, "mlp_ratio": 1.5},
    vae=TINY_FLUX2_VAE,
    text_encoder={"text_config": QWEN3_VL_4B["text_config"] | TINY_QWEN | {"num_hidden_layers": 33},
                  "vision_config": {"depth": 1, "hidden_size": 8, "intermediate_size": 8, "num_heads": 2, "out_hidden_size": 8, "patch_size": 2,
                                    "num_position_embeddings": 4, "deepstack_visual_indexes": [0]}},
)
TINY_DISTILLED_FLUX3 = replace(TINY_FLUX3, pipeline="Flux3DistilledModularPipeline").changed(transformer={"flow_map": True})
TINY_Z_IMAGE = FULL_Z_IMAGE.changed(
    transformer={"dim": 32, "n_layers": 2, "n_refiner_layers": 1, "n_heads": 2, "n_kv_heads": 2, "cap_feat_dim": 8, "axes_dims": (4, 6, 6)},
    vae=TINY_VAE,
    text_encoder=TINY_QWEN | {"num_hidden_layers": 4},
)
TINY_BLOCKS = {"num_layers": 2, "num_attention_heads": 2, "attention_head_dim": 16}
TINY_WAN_VAE = {"base_dim": 4, "dim_mult": [1, 2], "num_res_blocks": 1, "temperal_downsample": [True]}
TINY_ANIMA = FULL_ANIMA.changed(
    transformer=TINY_BLOCKS | {"text_embed_dim": 4, "adaln_lora_dim": 4, "mlp_ratio": 1.5, "max_size": (1, 512, 512)},
    vae=TINY_WAN_VAE,
    text_encoder=TINY_QWEN | {"num_hidden_layers": 2},
    text_conditioner={"source_dim": 8, "target_dim": 4, "model_dim": 16, "num_layers": 2, "num_attention_heads": 2, "mlp_ratio": 1.5},
)
TINY_KREA2 = FULL_KREA2.changed(
    transformer=TINY_BLOCKS | {"num_attention_heads": 4, "num_key_value_heads": 2, "attention_head_dim": 12, "axes_dims_rope": (4, 4, 4), "intermediate_size": 32,
                               "timestep_embed_dim": 32, "text_hidden_dim": 8, "text_num_attention_heads": 2, "text_num_key_value_heads": 2,
                               "text_intermediate_size": 12, "num_layerwise_text_blocks": 1, "num_refiner_text_blocks": 1},
    vae=TINY_WAN_VAE,
    text_encoder=TINY_FLUX3.networks["text_encoder"][1] | {"text_config": QWEN3_VL_4B["text_config"] | TINY_QWEN | {"num_hidden_layers": 36}},
)
TINY_QWEN21 = FULL_QWEN21.changed(
    transformer=TINY_BLOCKS | {"in_channels": 8, "out_channels": 8, "context_in_dim": 8, "mlp_ratio": 2, "axes_dims_rope": (4, 6, 6)},
    vae={"base_dim": 4, "decoder_base_dim": 6, "z_dim": 8, "dim_mult": [1, 2, 2], "num_res_blocks": 1, "temperal_downsample": [False, True],
         "latents_mean": [0.5, 0.8, -0.1, 1.4, -0.8, -2.1, -0.3, 1.4], "latents_std": [3.2, 3.3, 3.4, 3.0, 3.1, 4.0, 4.1, 3.8], "scale_factor_spatial": 4},
    text_encoder={"text_config": QWEN3_VL_8B["text_config"] | TINY_QWEN | {"num_hidden_layers": 3, "head_dim": 16, "rope_parameters": {
                      "rope_type": "default", "rope_theta": 1000, "mrope_section": [4, 2, 2], "mrope_interleaved": True}},
                  "vision_config": {"depth": 2, "hidden_size": 16, "intermediate_size": 8, "num_heads": 2, "out_hidden_size": 8, "patch_size": 4,
                                    "num_position_embeddings": 16, "deepstack_visual_indexes": [0, 1], "initializer_range": 0.2}},
)
QWEN21_TURBO = {"settings": {"sample_sigmas": [1.0, 0.978453, 0.95418, 0.926626, 0.89508, 0.845148, 0.704534, 0.414568]},
                "scheduler": SCHEDULER | {"shift": 1.0, "use_dynamic_shifting": False}}

# The published template, as far as a user's turn goes, and as far as a system's does.
SYSTEM_CHAT = "<|im_start|>system\n{{ messages[0].content[0].text }}<|im_end|>{{ '\\n' }}"
CHAT = "<|im_start|>user\n{{ messages[0].content }}<|im_end|>\n<|im_start|>assistant\n{% if enable_thinking is false %}<think>\n\n</think>\n\n{% endif %}"
QWEN_TEXTS = ["DON'T I'M we'LL x'ſ", "a\n\n  b \n c  \r\n\td   ", "x!!\n\ny ?? z\t#tag (word) _a", "a <think> b<|im_end|>", "\n"]


def build(kind: str, config: dict) -> torch.nn.Module:
    if hasattr(diffusers, kind):
        return getattr(diffusers, kind)(**config)
    network = getattr(transformers, kind)
    return network(network.config_class(**config))


def save_qwen_tokenizer(tokenizer: Qwen2Tokenizer, folder: Path, model: Model) -> None:
    """Two repositories keep a whole processor, and FLUX.3's has it in its encoder's folder."""
    tokenizer.chat_template = CHAT
    processor = lambda images, chat: transformers.Qwen3VLProcessor(images, tokenizer, transformers.Qwen3VLVideoProcessor(), chat)
    if model.pipeline == FULL_QWEN21.pipeline:
        tokenizer.add_tokens(VISION_TOKENS)
        config = json.loads((folder / "text_encoder/config.json").read_text())
        config |= dict(zip(("vision_start_token_id", "vision_end_token_id", "image_token_id"), tokenizer.convert_tokens_to_ids(VISION_TOKENS)))
        (folder / "text_encoder/config.json").write_text(json.dumps(config, indent=2) + "\n")
        images = transformers.Qwen2VLImageProcessor(patch_size=config["vision_config"]["patch_size"], image_mean=[0.5] * 3, image_std=[0.5] * 3, min_pixels=64)
        processor(images, SYSTEM_CHAT).save_pretrained(folder / "processor")
    elif model.scheduler:
        tokenizer.save_pretrained(folder / "tokenizer")
    else:
        processor(transformers.Qwen2VLImageProcessor(), CHAT).save_pretrained(folder / "text_encoder")


def save_tokenizers(folder: Path, model: Model) -> None:
    """Qwen's is learnt from the test texts, and T5's is cut to its first pieces if the encoder has too few for all."""
    if "text_encoder_2" not in model.networks:
        tokenizer = Qwen2Tokenizer().train_new_from_iterator((TEXTS + QWEN_TEXTS + [re.sub("{%.*?%}", "", CHAT) + "\n"]) * 2, 590)
        tokenizer.add_tokens(["<|im_start|>", "<|im_end|>", "<think>", "</think>"])
        save_qwen_tokenizer(tokenizer, folder, model)
        return
    shutil.copytree(MINI_SD / "tokenizer", folder / "tokenizer", ignore=shutil.ignore_patterns("tokenizer.json", "*_config.json"))
    (folder / "tokenizer/tokenizer_config.json").write_text('{"model_max_length": 77}\n')
    if tokens := model.networks["text_encoder_2"][1].get("vocab_size"):
        pieces = json.loads(T5Tokenizer.from_pretrained(ROOT / "resources/t5").backend_tokenizer.to_str())["model"]["vocab"]
        T5Tokenizer([tuple(each) for each in pieces[:tokens]], extra_ids=0).save_pretrained(folder / "tokenizer_2")
    else:
        shutil.copytree(ROOT / "resources/t5", folder / "tokenizer_2")


def copy_golden_tokenizers(folder: Path, model: Model) -> None:
    """Quicker, and transformers then needs neither SentencePiece nor protobuf."""
    golden = ROOT / "tests/golden" / model.tokenizers_of / "model"
    for each in [*golden.glob("tokenizer*"), *golden.glob("processor")] or [golden / "text_encoder"]:
        shutil.copytree(each, folder / each.name, ignore=shutil.ignore_patterns("*.safetensors", "config.json"), dirs_exist_ok=True)


def make_telling(network: torch.nn.Module) -> None:
    """Otherwise an image would hardly depend on the transformer, and some tensors would be all zeros or ones."""
    for name, tensor in network.state_dict().items():
        if name in ("decoder.conv_in.weight", "proj_out.weight", "all_final_layer.2-1.linear.weight", "final_layer.linear.weight"):
            tensor *= 4
        elif "_stream_modulations." in name:  # FLUX.3's gates.
            tensor *= 16
        elif name.endswith("_pad_token"):
            tensor.normal_()
        elif name.endswith((".gamma", "scale_shift_table")):
            tensor += 0.3 * torch.randn_like(tensor)
        elif name == "modulation.1.weight":  # Qwen-Image 2.1's gates.
            tensor *= 32
        elif name == "embed.weight":  # Anima's has a row for each of T5's tokens. Repeated, they pack small.
            tensor.copy_(tensor[torch.arange(len(tensor)) % 251])
    if hasattr(network, "bn"):
        network.bn.running_mean.normal_(0, 0.3)
        network.bn.running_var.uniform_(0.5, 2)


def save_index(folder: Path, model: Model, entries: dict[str, list[str]]) -> None:
    """Anima's T5 tokenizer is left out, which gives it the published one."""
    if "text_encoder_2" in entries:
        tokenizers = {"tokenizer": "CLIPTokenizer", "tokenizer_2": "T5Tokenizer"}
    else:
        tokenizers = {"processor": "Qwen3VLProcessor"} if model.pipeline == FULL_QWEN21.pipeline else {"tokenizer": "Qwen2Tokenizer" if model.scheduler else "Qwen3VLProcessor"}
    entries = entries | {name: ["transformers", kind] for name, kind in tokenizers.items()}
    index, files = {"_class_name": model.pipeline}, {}
    if model.scheduler:
        entries = {"scheduler": ["diffusers", model.scheduler["_class_name"]]} | entries
        files["scheduler/scheduler_config.json"] = model.scheduler
    if "Modular" in model.pipeline:
        index["_blocks_class_name"] = getattr(diffusers, model.pipeline).default_blocks_name
        for name, entry in entries.items():
            subfolder = "text_encoder" if entry[1] == "Qwen3VLProcessor" else name
            index[name] = [*entry, {"pretrained_model_name_or_path": ".", "subfolder": subfolder, "type_hint": entry}]
        files["modular_model_index.json"] = index
    else:
        files["model_index.json"] = index | entries | model.settings
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(json.dumps(content, indent=2) + "\n")


def save_model(folder: Path, model: Model, add_tokenizers: Callable[[Path, Model], None] = save_tokenizers) -> None:
    torch.manual_seed(0)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    entries = {}
    for name, (kind, config) in model.networks.items():
        with torch.device("meta"):
            outline = build(kind, config)
        entries[name] = [type(outline).__module__.partition(".")[0], kind]
        if outline.num_parameters() > 2e8:
            save_quickly(outline, folder / name, torch.bfloat16)
            continue
        network = build(kind, config)
        make_telling(network)
        save_network(network, folder / name, torch.bfloat16)
    add_tokenizers(folder, model)
    save_index(folder, model, entries)


def shortened(model: Model) -> Model:
    """The transformer stays as wide, with two or three blocks. The text encoders get the fewest layers."""
    if model is FULL_Z_IMAGE:
        return model.changed(transformer={"n_refiner_layers": 1, "n_layers": 2}, text_encoder={"num_hidden_layers": 2})
    if model is FULL_ANIMA:
        return model.changed(transformer={"num_layers": 3}, text_encoder={"num_hidden_layers": 2})
    if model is FULL_KREA2:
        layers = {"text_config": QWEN3_VL_4B["text_config"] | {"num_hidden_layers": 13}}
        return replace(model, settings=model.settings | {"text_encoder_select_layers": [*range(1, 13)]}).changed(transformer={"num_layers": 2}, text_encoder=layers)
    if model is FULL_QWEN21:
        return model.changed(transformer={"num_layers": 3}, text_encoder={"text_config": QWEN3_VL_8B["text_config"] | {"num_hidden_layers": 4}})
    fewest = {"text_config": QWEN3_VL_4B["text_config"] | {"num_hidden_layers": 9}} if model is FULL_FLUX3 else {"num_hidden_layers": 4}
    return model.changed(transformer={"num_layers": 1, "num_single_layers": 2}, text_encoder=fewest, text_encoder_2={"num_layers": 1})
