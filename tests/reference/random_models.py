"""Pipelines with random weights, stored in each of the ways that published ones are."""

import json
import shutil
from pathlib import Path

import torch
from common import MINI_SD, ROOT
from diffusers import AutoencoderKL, ModelMixin, UNet2DConditionModel, UNet2DModel
from safetensors.torch import load_file, save_file
from transformers import CLIPTextConfig, CLIPTextModel, CLIPTextModelWithProjection

SD_BETAS = {"beta_start": 0.00085, "beta_end": 0.012, "beta_schedule": "scaled_linear", "steps_offset": 1}
SD1_SCHEDULER = {"_class_name": "PNDMScheduler", "set_alpha_to_one": False, "clip_sample": False, **SD_BETAS}
SD2_SCHEDULER = {"_class_name": "DDIMScheduler", "prediction_type": "v_prediction", "clip_sample": False, **SD_BETAS}


def vae_shape(channels: tuple[int, ...], **more: object) -> dict:
    levels = len(channels)
    blocks = {"down_block_types": ["DownEncoderBlock2D"] * levels, "up_block_types": ["UpDecoderBlock2D"] * levels}
    return {"block_out_channels": channels, **blocks, **more}


VAE = vae_shape((128, 256, 512, 512), layers_per_block=2)
SD1 = {"sample_size": 64, "cross_attention_dim": 768}
SD2 = {"sample_size": 96, "cross_attention_dim": 1024, "attention_head_dim": (5, 10, 20, 20), "use_linear_projection": True}
BK_SDM_TINY = {
    **SD1,
    "block_out_channels": (320, 640, 1280),
    "down_block_types": ["CrossAttnDownBlock2D"] * 3,
    "up_block_types": ["CrossAttnUpBlock2D"] * 3,
    "layers_per_block": 1,
    "mid_block_type": None,
}
CLIP_L = {"hidden_size": 768, "intermediate_size": 3072, "num_hidden_layers": 12, "num_attention_heads": 12}
CLIP_H = {"hidden_size": 1024, "intermediate_size": 4096, "num_hidden_layers": 23, "num_attention_heads": 16, "hidden_act": "gelu"}
CLIP_G = {**CLIP_H, "hidden_size": 1280, "intermediate_size": 5120, "num_hidden_layers": 32, "num_attention_heads": 20, "projection_dim": 1280}
SDXL = {
    "sample_size": 128,
    "block_out_channels": (320, 640, 1280),
    "down_block_types": ["DownBlock2D", "CrossAttnDownBlock2D", "CrossAttnDownBlock2D"],
    "up_block_types": ["CrossAttnUpBlock2D", "CrossAttnUpBlock2D", "UpBlock2D"],
    "transformer_layers_per_block": (1, 2, 10),
    "attention_head_dim": (5, 10, 20),
    "cross_attention_dim": 2048,
    "use_linear_projection": True,
    "addition_embed_type": "text_time",
    "addition_time_embed_dim": 256,
    "projection_class_embeddings_input_dim": 2816,
}
FULL_SIZE = {
    "sd1": (SD1, VAE, CLIP_L, SD1_SCHEDULER, False),
    "sd2": (SD2, VAE, CLIP_H, SD2_SCHEDULER, True, "1GB"),
    "bk-sdm-tiny": (BK_SDM_TINY, VAE, CLIP_L, SD1_SCHEDULER, False),
}


def save_network(network: torch.nn.Module, folder: Path, dtype: torch.dtype, **options: object) -> int:
    with torch.no_grad():
        for parameter in network.parameters():
            if parameter.dim() == 1:  # Norms start at exactly 1 and 0, which would hide two that were swapped.
                parameter.add_(0.1 * torch.randn_like(parameter))
    network.to(dtype).save_pretrained(folder, **options)
    return sum(each.numel() for each in network.parameters())


def save_quickly(outline: torch.nn.Module, folder: Path, dtype: torch.dtype) -> None:
    """Fills a network that is on the meta device, a shard at a time.

    Every matrix is cut from one stock of normal values, since generating billions takes long.
    """
    folder.mkdir()
    is_diffusers = isinstance(outline, ModelMixin)
    outline.save_config(folder) if is_diffusers else outline.config.save_pretrained(folder)
    stem = "diffusion_pytorch_model" if is_diffusers else "model"
    parameters = list(outline.named_parameters())
    stock = torch.randn(max(each.numel() for _, each in parameters) + len(parameters)).to(dtype)
    shard, files = {}, {}
    for offset, (key, parameter) in enumerate(parameters):
        if parameter.dim() == 1:
            shard[key] = torch.full(parameter.shape, float(key.endswith("weight")), dtype=dtype)
        else:
            shard[key] = stock[offset : offset + parameter.numel()].view(parameter.shape) * (3 * parameter[0].numel()) ** -0.5
        files[key] = f"{stem}-{len(set(files.values())) - (len(shard) > 1)}.safetensors"
        if sum(each.numel() for each in shard.values()) > 5e8 or key == parameters[-1][0]:
            save_file(shard, folder / files[key], {"format": "pt"})
            shard = {}
    (folder / f"{stem}.safetensors.index.json").write_text(json.dumps({"metadata": {}, "weight_map": files}))


def use_older_names(folder: Path) -> None:
    """Spells the tensors as SD 1.x's published files, sd-vae-ft-mse among them, do."""
    vae = folder / "vae/diffusion_pytorch_model.safetensors"
    tensors = load_file(vae)
    for now, then in {"to_q": "query", "to_k": "key", "to_v": "value", "to_out.0": "proj_attn"}.items():
        tensors = {name.replace(now, then): tensor.clone() for name, tensor in tensors.items()}
    save_file(tensors, vae, {"format": "pt"})

    text = folder / "text_encoder/model.safetensors"
    tensors = {f"text_model.{name}": tensor.clone() for name, tensor in load_file(text).items()}
    positions = len(tensors["text_model.embeddings.position_embedding.weight"])
    save_file({**tensors, "text_model.embeddings.position_ids": torch.arange(positions)[None]}, text, {"format": "pt"})


def save_pipeline(folder: Path, unet: dict, vae: dict, text: dict, scheduler: dict, sd2: bool, shard_size: str = "5GB") -> list[int]:
    """SD 1 is stored in fp16 under older names. SD 2 is in bf16 and fp32, sharded, and pads with "!".

    Returns the parameter counts of the UNet, the VAE and the text encoder.
    """
    torch.manual_seed(0)
    shutil.rmtree(folder, ignore_errors=True)
    storage = {"dtype": torch.bfloat16, "max_shard_size": shard_size} if sd2 else {"dtype": torch.float16}
    text_config = CLIPTextConfig(**text, bos_token_id=3512, eos_token_id=3513)
    counts = [
        save_network(UNet2DConditionModel(**unet), folder / "unet", **storage),
        save_network(AutoencoderKL(**vae), folder / "vae", torch.float32 if sd2 else torch.float16),
        save_network(CLIPTextModel(text_config), folder / "text_encoder", **storage),
    ]
    if not sd2:
        use_older_names(folder)

    index = json.loads((MINI_SD / "model_index.json").read_text())
    files = {
        "model_index.json": {**index, "scheduler": ["diffusers", scheduler["_class_name"]]},
        "scheduler/scheduler_config.json": scheduler,
        "tokenizer/tokenizer_config.json": {"model_max_length": text_config.max_position_embeddings},
        "tokenizer/special_tokens_map.json": {"pad_token": "!" if sd2 else {"content": "<|endoftext|>"}},
    }
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(json.dumps(content, indent=2) + "\n")
    for name in ("vocab.json", "merges.txt"):
        shutil.copyfile(MINI_SD / "tokenizer" / name, folder / "tokenizer" / name)
    return counts


def save_sdxl(folder: Path, unet: dict, vae: dict, text: dict, second_text: dict) -> None:
    """SD 1's folder, with a second encoder, whose tokenizer pads with "!"."""
    scheduler = {**SD1_SCHEDULER, "_class_name": "EulerDiscreteScheduler", "timestep_spacing": "leading"}
    save_pipeline(folder, unet, {**vae, "scaling_factor": 0.13025}, text, scheduler, sd2=False)
    config = CLIPTextConfig(**second_text, bos_token_id=3512, eos_token_id=3513)
    save_network(CLIPTextModelWithProjection(config), folder / "text_encoder_2", torch.float16)
    shutil.copytree(folder / "tokenizer", folder / "tokenizer_2")
    (folder / "tokenizer_2/special_tokens_map.json").write_text('{"pad_token": "!"}\n')
    index = json.loads((folder / "model_index.json").read_text())
    index = {name: value for name, value in index.items() if "safety" not in name} | {
        "_class_name": "StableDiffusionXLPipeline",
        "text_encoder_2": ["transformers", "CLIPTextModelWithProjection"],
        "tokenizer_2": index["tokenizer"],
    }
    (folder / "model_index.json").write_text(json.dumps(index, indent=2) + "\n")


def save_sdxl_quickly(folder: Path, unet: dict, vae: dict, text: dict, second_text: dict) -> None:
    """With the golden model's scheduler and tokenizers."""
    torch.manual_seed(0)
    tokens = {"bos_token_id": 3512, "eos_token_id": 3513}
    with torch.device("meta"):
        outlines = {
            "unet": UNet2DConditionModel(**unet),
            "vae": AutoencoderKL(**vae, scaling_factor=0.13025),
            "text_encoder": CLIPTextModel(CLIPTextConfig(**text, **tokens)),
            "text_encoder_2": CLIPTextModelWithProjection(CLIPTextConfig(**second_text, **tokens)),
        }
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(ROOT / "tests/golden/tiny-sdxl/model", folder, ignore=shutil.ignore_patterns(*outlines))
    for name, outline in outlines.items():
        save_quickly(outline, folder / name, torch.float16)


def save_ddpm(folder: Path, unet: dict) -> None:
    """With no subfolders, as google/ddpm-cifar10-32 is."""
    torch.manual_seed(0)
    shutil.rmtree(folder, ignore_errors=True)
    save_network(UNet2DModel(**unet), folder, torch.float16)
    index = {"_class_name": "DDPMPipeline", "scheduler": ["diffusers", "DDPMScheduler"], "unet": ["diffusers", "UNet2DModel"]}
    scheduler = {"_class_name": "DDPMScheduler", "clip_sample": True, "variance_type": "fixed_large"}
    for name, content in {"model_index.json": index, "scheduler_config.json": scheduler}.items():
        (folder / name).write_text(json.dumps(content, indent=2) + "\n")
