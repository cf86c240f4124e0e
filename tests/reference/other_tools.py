"""ComfyUI's and A1111's own code for adapters and embeddings, run on the CPU from checkouts of their source.

Their networks exist only at full size, so a tiny model stands in as a tree of layers under the names of its single file.
"""

import ast
import logging
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import MagicMock

import torch
import transformers.models.clip  # Before the stubs, which it would take for the real packages.
from common import ROOT, burnish
from safetensors import safe_open
from safetensors.torch import load_file, save_file

Tensors = dict[str, torch.Tensor]

DENOISER = "model.diffusion_model."
ENCODERS = {"clip_l": "text_encoder", "clip_h": "text_encoder", "qwen3_4b": "text_encoder", "qwen3_06b": "text_encoder", "clip_g": "text_encoder_2", "t5xxl": "text_encoder_2"}


def wave(name: str, count: int) -> torch.Tensor:
    seed = sum(place * letter for place, letter in enumerate(name.encode(), 1)) % 1000
    return torch.sin(seed + (0.7 + seed / 1000) * torch.arange(count, dtype=torch.float64) ** 2).float()


def projections(tensors: Tensors, count: int) -> torch.Tensor:
    return torch.stack([wave("probe", count * each.numel()).view(count, -1) @ each.float().flatten() for _, each in sorted(tensors.items())])


def weights_of(model: Path, scratch: Path) -> Tensors:
    burnish("export", model, "--format", "torch", "--precision", "fp32", "--out", scratch / "weights.pt", "--overwrite")
    return torch.load(scratch / "weights.pt")


def our_name(comfy_name: str) -> str:
    encoder, _, path = comfy_name.partition(".transformer.")
    return f"{ENCODERS[encoder]}.{path.removeprefix('text_model.')}"


def model_of(family: str) -> Path:
    return ROOT / f"tests/golden/tiny-{family}/model"


def under_our_names(family: str, tensors: Tensors, single: Path, scratch: Path) -> Tensors:
    """Of the tensors of a single file, which are named as those of `single`."""
    with safe_open(single, "pt") as file:
        save_file({name: each.contiguous() for name, each in tensors.items()}, scratch / "adapted.safetensors", file.metadata())
    burnish("export", scratch / "adapted.safetensors", "--model", model_of(family), "--merge", "--format", "torch", "--out", scratch / "weights.pt", "--overwrite")
    return torch.load(scratch / "weights.pt")


class WarningCollector(logging.Handler):
    """Both tools only log a key that they pass over, or a layer that fails."""

    def emit(self, record: logging.LogRecord) -> None:
        if any(sign in record.getMessage().lower() for sign in ("not loaded", "error ", "didn't match", "network ", "does not exist")):
            raise SystemExit(record.getMessage())


logging.getLogger().addHandler(WarningCollector())


def stub(*names: str) -> None:
    for name in names:
        sys.modules[name] = MagicMock(__spec__=MagicMock())
        if "." in name:
            parent, _, child = name.rpartition(".")
            setattr(sys.modules[parent], child, sys.modules[name])


def under(prefix: str, tensors: Tensors) -> Tensors:
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}


def layer_for(tensors: Tensors) -> torch.nn.Module:
    if "in_proj_weight" in tensors:
        return torch.nn.MultiheadAttention(tensors["in_proj_weight"].shape[1], 1)
    shape, bias = tensors.get("weight", torch.empty(0)).shape, "bias" in tensors
    if len(shape) == 4:
        return torch.nn.Conv2d(shape[1], shape[0], shape[2], bias=bias)
    return torch.nn.Linear(shape[1], shape[0], bias=bias) if len(shape) == 2 else torch.nn.Module()


def tree(tensors: Tensors, root: torch.nn.Module | None = None) -> torch.nn.Module:
    root = layer_for(tensors) if root is None else root
    for name in dict.fromkeys(name.split(".")[0] for name in tensors):
        setattr(root, name, torch.nn.Parameter(tensors[name].clone(), False) if name in tensors else tree(under(f"{name}.", tensors)))
    return root


class Comfy:
    def __init__(self, checkout: Path):
        sys.path.insert(0, str(checkout))
        stub("torchvision", "torchvision.transforms", "torchvision.transforms.functional", "torchaudio", "comfy_aimdo",
             *(f"comfy_aimdo.{each}" for each in ("control", "host_buffer", "model_mmap", "model_vbar", "torch", "vram_buffer")))  # fmt: skip
        import comfy.cli_args

        comfy.cli_args.args.cpu = True
        import comfy.sd

        self.comfy = comfy
        flux, models = comfy.text_encoders.flux, comfy.supported_models
        self.families = {
            "sd1": (models.SD15, comfy.model_base.BaseModel, comfy.sd1_clip.SD1ClipModel, comfy.sd1_clip.SD1Tokenizer),
            "sd2": (models.SD20, comfy.model_base.BaseModel, comfy.text_encoders.sd2_clip.SD2ClipModel, comfy.text_encoders.sd2_clip.SD2Tokenizer),
            "sdxl": (models.SDXL, comfy.model_base.SDXL, comfy.sdxl_clip.SDXLClipModel, comfy.sdxl_clip.SDXLTokenizer),
            "flux1": (models.Flux, comfy.model_base.Flux, flux.FluxClipModel, flux.FluxTokenizer),
            "klein": (models.Flux2, comfy.model_base.Flux2, flux.klein_te(), None),
            "z-image": (models.ZImage, comfy.model_base.Lumina2, comfy.text_encoders.z_image.te(), None),
            # FLUX.3 is newer than this checkout. Where q, k and v are apart, it has only the key map that all models have.
            "flux3": (models.Flux2, comfy.model_base.BaseModel, flux.klein_te(), None),
            "anima": (models.Anima, comfy.model_base.Anima, comfy.text_encoders.anima.te(), None),
            # These two are newer as well. Krea 2's exports need only that key map, and `apply` adds Qwen-Image 2.1's one rule.
            "krea2": (models.Flux2, comfy.model_base.BaseModel, flux.klein_te(), None),
            "qwen21": (models.QwenImage, comfy.model_base.QwenImage, flux.klein_te(), None),
        }

    def patcher(self, model: torch.nn.Module):
        return self.comfy.model_patcher.ModelPatcher(model, torch.device("cpu"), torch.device("cpu"))

    def networks(self, family: str, base: Tensors) -> tuple[torch.nn.Module, torch.nn.Module, dict]:
        """The denoiser, the text encoders, and the weight or the rows of one that each spelling of a layer stands for."""
        config_class, model_class, text_class, _ = self.families[family]
        model = model_class.__new__(model_class)
        torch.nn.Module.__init__(model)
        model.diffusion_model = tree(under(DENOISER, base))
        model.model_config = SimpleNamespace(unet_config=self.comfy.model_detection.detect_unet_config(dict(base), DENOISER) or {})
        text = tree(config_class.process_clip_state_dict(config_class, dict(base)))

        key_map = self.comfy.lora.model_lora_keys_clip(text_class(device="meta"), self.comfy.lora.model_lora_keys_unet(model, {}))
        for name, weight in model.state_dict().items():
            if name.endswith(".img_mlp.gate_up.weight"):  # As comfy/lora.py does at commit 00c4a16.
                for index, half in enumerate(("gate_layer", "proj")):
                    layer = name.replace("diffusion_model.", "transformer.").replace("gate_up.weight", half)
                    key_map[layer] = (name, (0, index * len(weight) // 2, len(weight) // 2))
        return model, text, key_map

    def apply(self, family: str, base: Tensors, lora: Path) -> tuple[Tensors, Tensors]:
        """The single file with its denoiser adapted, and the adapted weights of the text encoders under ComfyUI's names."""
        model, text, key_map = self.networks(family, base)
        patches = self.comfy.lora.load_lora(self.comfy.lora_convert.convert_lora(load_file(lora)), key_map)
        denoiser, encoders = self.patcher(model), self.patcher(text)
        assert len(denoiser.add_patches(patches) + encoders.add_patches(patches)) == len(patches)
        patched = lambda patcher: {name: patcher.patch_weight_to_device(name, return_weight=True) for name in patcher.patches}
        return base | {f"model.{name}": each for name, each in patched(denoiser).items()}, patched(encoders)

    def tokens(self, family: str, text: str, embeddings: Path | None = None) -> dict[str, list]:
        """For each encoder, the ids and vectors of the first chunk."""
        tokenizer = self.families[family][3](embedding_directory=embeddings and str(embeddings))
        return {encoder: [token for token, _ in chunks[0]] for encoder, chunks in tokenizer.tokenize_with_weights(text).items()}


class A1111:
    def __init__(self, checkout: Path):
        sys.path.insert(0, str(checkout / "extensions-builtin/Lora"))
        stub("gradio", "lora_patches", "modules", "modules.models", "modules.models.sd3", "modules.models.sd3.mmdit",
             "modules.textual_inversion", "modules.textual_inversion.textual_inversion")  # fmt: skip
        self.modules = sys.modules["modules"]
        self.modules.models.sd3.mmdit.QkvLinear = type("QkvLinear", (), {})
        self.modules.devices = SimpleNamespace(cpu="cpu", device="cpu", dtype=torch.float32)
        # It rounds a layer's weight to the precision of the adapter, which would hide what its formulas do.
        self.modules.sd_models.read_state_dict = lambda file: {name: each.float() for name, each in load_file(file).items()}
        import networks

        self.networks = networks
        source = ast.parse((checkout / "modules/textual_inversion/textual_inversion.py").read_text())
        source.body = [each for each in source.body if getattr(each, "name", "") in ("Embedding", "create_embedding_from_data")]
        self.textual_inversion = {"torch": torch, "devices": self.modules.devices}
        exec(compile(source, "textual_inversion.py", "exec"), self.textual_inversion)

    def apply(self, family: str, base: Tensors, lora: Path) -> Tensors:
        """The single file, adapted."""
        model = self.modules.shared.sd_model = tree(base)
        model.is_sdxl = family == "sdxl"
        whole = dict(model.state_dict(keep_vars=True))
        if model.is_sdxl:
            model.conditioner._modules["embedders"] = [SimpleNamespace(wrapped=each) for each in model.conditioner.embedders.children()]
        logging.getLogger().setLevel(logging.DEBUG)
        self.networks.loaded_networks[:] = [self.networks.load_network("lora", SimpleNamespace(filename=lora))]
        layers = list(model.network_layer_mapping.values())
        never_called = [each.out_proj for each in layers if isinstance(each, torch.nn.MultiheadAttention)]
        for layer in layers:
            if isinstance(layer, (torch.nn.Linear, torch.nn.Conv2d, torch.nn.MultiheadAttention)) and layer not in never_called:
                self.networks.network_apply_weights(layer)
        logging.getLogger().setLevel(logging.WARNING)
        return {name: whole[name].detach() for name in base}

    def vectors(self, file: Path) -> list[torch.Tensor]:
        vectors = self.textual_inversion["create_embedding_from_data"](load_file(file), file.stem).vec
        return [vectors["clip_l"], vectors["clip_g"]] if isinstance(vectors, dict) else [vectors]
