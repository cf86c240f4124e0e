"""Writes tests/golden/quantised with the makers' own code (gguf and comfy-kitchen), and what PEFT computes with a frozen LoRA."""

import json
from pathlib import Path

import gguf
import numpy as np
import torch
from comfy_kitchen.backends.eager import quantization as kitchen
from common import ROOT, load_pipeline
from diffusers.loaders.single_file_utils import convert_flux2_transformer_checkpoint_to_diffusers
from flow_common import generate_with_flow
from golden import Tensors, save
from make_flow_golden import SAMPLES, Klein, record_gradients
from peft import LoraConfig
from safetensors.torch import load_file, save_file

GOLDEN = ROOT / "tests/golden"
FOLDER = GOLDEN / "quantised"
KLEIN = GOLDEN / "tiny-klein"
Type = gguf.GGMLQuantizationType
BLOCK_TYPES = "Q4_0 Q4_1 Q5_0 Q5_1 Q8_0 Q2_K Q3_K Q4_K Q5_K Q6_K IQ4_NL IQ4_XS".split()


def write_gguf(writer: gguf.GGUFWriter) -> None:
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def add_quantised(writer: gguf.GGUFWriter, name: str, tensor: torch.Tensor, kind: Type) -> torch.Tensor:
    codes = gguf.quantize(tensor.float().numpy(), kind)
    writer.add_tensor(name, codes, raw_dtype=kind)
    return torch.from_numpy(gguf.dequantize(codes, kind))


def record_blocks() -> None:
    """Random bytes reach every bit of a block. The last block of each has a subnormal scale."""
    random = np.random.default_rng(1)
    writer, decoded = gguf.GGUFWriter(FOLDER / "blocks.gguf", "flux"), {}
    writer.add_array("words", ["one", "two"])
    writer.add_float64("number", 1.5)
    for name in BLOCK_TYPES:
        kind, blocks = Type[name], []
        values, size = gguf.GGML_QUANT_SIZES[kind]
        while len(blocks) < 4:
            block = random.integers(0, 256, size, np.uint8)
            largest = np.abs(gguf.dequantize(block, kind)).max()
            if (0 < largest < 2e-4 * (1 if values == 32 else 50)) if len(blocks) == 3 else 0.1 < largest < 100:
                blocks.append(block)
        codes = np.stack(blocks).reshape(2, -1)
        writer.add_tensor(name, codes, raw_dtype=kind)
        decoded[name] = torch.from_numpy(gguf.dequantize(codes, kind))
    decoded["kernel"] = add_quantised(writer, "kernel", torch.randn(9, 32), Type.Q8_0).view(8, 4, 3, 3)
    writer.add_array("comfy.gguf.orig_shape.kernel", [8, 4, 3, 3])
    for name in ("F16", "BF16", "F32"):
        decoded[name] = add_quantised(writer, name, torch.randn(3, 8), Type[name])
    write_gguf(writer)
    save(decoded, FOLDER / "blocks.safetensors")


def int8_layer(layer: str, weight: torch.Tensor, group: int) -> tuple[Tensors, torch.Tensor]:
    """The tensors that ComfyUI saves for it, and its decoded weight. A group of 0 gives one scale and no rotation."""
    codes, scale = kitchen.quantize_int8_convrot_weight(weight, group) if group else kitchen.quantize_int8_tensorwise(weight)
    settings = {"format": "int8_tensorwise"} | ({"convrot": True, "convrot_groupsize": group} if group else {})
    marker = torch.tensor(list(json.dumps(settings).encode()), dtype=torch.uint8)
    decoded = kitchen.dequantize_int8_convrot_weight(codes, scale, group) if group else kitchen.dequantize_int8_simple(codes, scale)
    return {f"{layer}.weight": codes, f"{layer}.weight_scale": scale, f"{layer}.comfy_quant": marker}, decoded


def record_int8() -> None:
    stored, record = {}, {"input": torch.randn(18, 256)}
    for layer, group in {"rotated": 256, "small_groups": 16, "plain": 0}.items():
        tensors, record[layer] = int8_layer(layer, torch.randn(16, 256), group)
        stored |= tensors
        codes, scale = tensors[f"{layer}.weight"], tensors[f"{layer}.weight_scale"]
        record[f"{layer}/product"] = kitchen.int8_linear(record["input"], codes, scale, out_dtype=torch.float32, convrot=group > 0, convrot_groupsize=group)
    save_file(stored, FOLDER / "int8.safetensors")
    save(record, FOLDER / "int8-decoded.safetensors")


def original_klein() -> Tensors:
    """The tiny transformer under Black Forest Labs' names. diffusers' converter takes it back."""
    own = load_file(KLEIN / "model/transformer/diffusion_pytorch_model.safetensors")
    modules = {"img_in": "x_embedder", "txt_in": "context_embedder", "final_layer.linear": "proj_out", "single_stream_modulation.lin": "single_stream_modulation.linear"}
    modules |= {f"time_in.{side}_layer": f"time_guidance_embed.timestep_embedder.linear_{number}" for side, number in (("in", 1), ("out", 2))}
    tensors = {"final_layer.adaLN_modulation.1.weight": torch.cat(own["norm_out.linear.weight"].chunk(2)[::-1])}
    for side, projection, norm, out, mlp in (("img", "to_{}", "norm_{}", "to_out.0", "ff"), ("txt", "add_{}_proj", "norm_added_{}", "to_add_out", "ff_context")):
        block, theirs = f"double_blocks.0.{side}", "transformer_blocks.0"
        modules |= {f"double_stream_modulation_{side}.lin": f"double_stream_modulation_{side}.linear", f"{block}_attn.proj": f"{theirs}.attn.{out}"}
        modules |= {f"{block}_mlp.0": f"{theirs}.{mlp}.linear_in", f"{block}_mlp.2": f"{theirs}.{mlp}.linear_out"}
        tensors[f"{block}_attn.qkv.weight"] = torch.cat([own[f"{theirs}.attn.{projection.format(each)}.weight"] for each in "qkv"])
        tensors |= {f"{block}_attn.norm.{each}_norm.scale": own[f"{theirs}.attn.{norm.format(each[0])}.weight"] for each in ("query", "key")}
    for index in range(2):
        block, theirs = f"single_blocks.{index}", f"single_transformer_blocks.{index}.attn"
        modules |= {f"{block}.linear1": f"{theirs}.to_qkv_mlp_proj", f"{block}.linear2": f"{theirs}.to_out"}
        tensors |= {f"{block}.norm.{each}_norm.scale": own[f"{theirs}.norm_{each[0]}.weight"] for each in ("query", "key")}
    return tensors | {f"{name}.weight": own[f"{theirs}.weight"] for name, theirs in modules.items()}


def predict_with(decoded: Tensors) -> torch.Tensor:
    model, record = Klein(load_pipeline(KLEIN / "model")), load_file(KLEIN / "flow.safetensors")
    model.pipeline.transformer.load_state_dict(convert_flux2_transformer_checkpoint_to_diffusers(decoded))
    return model.predict(record["latents"], record["times"], {"text": record["told/text"]})


@torch.no_grad()
def record_denoisers() -> None:
    writer, from_gguf, int8, from_int8 = gguf.GGUFWriter(FOLDER / "klein.gguf", "flux"), {}, {}, {}
    for index, (name, tensor) in enumerate(original_klein().items()):
        is_large = tensor.dim() == 2 and tensor.shape[1] % 32 == 0
        from_gguf[name] = add_quantised(writer, name, tensor, Type[BLOCK_TYPES[index % 5]] if is_large else Type.F32)
        layer, from_int8[name] = int8_layer(name.removesuffix(".weight"), tensor.float(), 16) if is_large else ({name: tensor}, tensor)
        int8 |= layer
    write_gguf(writer)
    save_file(int8, FOLDER / "klein_int8_convrot.safetensors")
    save({"klein.gguf": predict_with(from_gguf), "klein_int8_convrot.safetensors": predict_with(from_int8)}, FOLDER / "predictions.safetensors")


def record_encoder(file: Path, architecture: gguf.MODEL_ARCH, tensors: Tensors) -> None:
    names = gguf.get_tensor_name_map(architecture, 32)
    writer = gguf.GGUFWriter(file, gguf.MODEL_ARCH_NAMES[architecture])
    for name, tensor in tensors.items():
        add_quantised(writer, names.get_name(name, try_suffixes=[".weight"]), tensor, Type.BF16)
    write_gguf(writer)


def record_frozen_lora() -> None:
    """kohya.safetensors at a strength of 0.7, under the LoRA of flow.safetensors or under a full fine-tune."""
    inputs, record = json.loads((KLEIN / "inputs.json").read_text()), load_file(KLEIN / "flow.safetensors")
    model = Klein(load_pipeline(KLEIN / "model"))
    transformer = model.pipeline.transformer
    linear = [name for name, each in transformer.named_modules() if isinstance(each, torch.nn.Linear)]
    model.pipeline.load_lora_weights(str(KLEIN / "kohya.safetensors"), adapter_name="frozen")
    model.pipeline.set_adapters(["frozen"], [0.7])
    kept = {"sample": torch.from_numpy(generate_with_flow(model.pipeline, SAMPLES[0]))}

    def record_for(kind: str, is_trained) -> None:
        model.pipeline.text_encoder.requires_grad_(False)
        for name, parameter in transformer.named_parameters():
            parameter.requires_grad_(is_trained(name))
        record_gradients(model, found := {key: record[key] for key in ("latents", "noise", "times")}, inputs["captions"], kind)
        kept.update({name.replace(".base_layer", ""): each for name, each in found.items() if name.startswith((f"{kind}/gradient", f"{kind}/loss"))})

    record_for("full", lambda name: "attn.to_k.base_layer" in name)
    transformer.add_adapter(LoraConfig(r=2, lora_alpha=3, target_modules=linear))
    transformer.set_adapters(["frozen", "default"], [0.7, 1])
    for name, parameter in transformer.named_parameters():
        if ".default." in name:
            parameter.data = record[f"lora/start/transformer.{name.replace('.default', '')}"].clone()
    record_for("lora", lambda name: ".default." in name)
    save(kept, KLEIN / "frozen.safetensors")


if __name__ == "__main__":
    torch.manual_seed(1)
    FOLDER.mkdir(exist_ok=True)
    with np.errstate(all="ignore"):
        record_blocks()
    record_int8()
    record_denoisers()
    record_encoder(FOLDER / "t5.gguf", gguf.MODEL_ARCH.T5ENCODER, load_file(GOLDEN / "tiny-flux1/model/text_encoder_2/model.safetensors"))
    qwen = load_file(KLEIN / "model/text_encoder/model.safetensors")
    record_encoder(FOLDER / "qwen3.gguf", gguf.MODEL_ARCH.QWEN3, qwen)
    record_encoder(FOLDER / "qwen3vl.gguf", gguf.MODEL_ARCH.QWEN3VL, {name: each for name, each in qwen.items() if ".layers.0." in name or "model.norm" in name})
    record_frozen_lora()
