"""Writes the flow models' part of tests/golden: a tiny model of each kind, and what the real flan-t5-small makes of some texts.

    make_flow_golden.py [FOLDER]...
"""

import json
import sys
from dataclasses import asdict
from functools import partial
from pathlib import Path

import diffusers
import numpy as np
import torch
from common import ROOT, Sample
from diffusers.modular_pipelines.flux3 import before_denoise, encoders
from flow_common import generate_with_flow, load_flow_pipeline, load_lora
from golden import CAPTIONS, TEXTS, Tensors, save
from peft import LoraConfig, inject_adapter_in_model
from PIL import Image
from random_flow import QWEN_TEXTS, TINY_DISTILLED_FLUX3, TINY_FLUX1, TINY_KLEIN, TINY_Z_IMAGE, Model, save_model
from transformers import AutoTokenizer, T5EncoderModel

GOLDEN = ROOT / "tests/golden"
TRAINING_GUIDANCE = 1.5
# Of two combining marks in a row, transformers' T5 tokenizer drops one, and SentencePiece does not.
ALL_TEXTS = [*(each.replace("\u0323", "") for each in TEXTS), *QWEN_TEXTS, "a</s>b <extra_id_0> <extra_id_99>x <pad><unk>", "ﬁne Ｆｕｌｌ ™ №5 …"]
SAMPLES = [
    Sample("water", "euler", 6, 3.5, 1, 32, 32),
    Sample("Café, ¡fire!", "euler", 4, 1.0, 2, 40, 24),
    Sample("far too long " * 300, "euler", 12, 2.0, 3, 24, 32),
]
WITH_NEGATIVE = Sample("tree", "euler", 5, 4.0, 4, 32, 32, negative="one")
# With a short prompt or a square image, wrong RoPE constants would hardly show.
OBLONG = Sample("a red fox sits on a mossy stone beside a narrow river while snow falls on the dark pines behind it", "euler", 4, 3.0, 5, 80, 64)
LARGEST_GRADIENT = 10_000  # Of a larger one, only the first rows are kept.


class Flux1:
    tokens = 48

    def __init__(self, pipeline: diffusers.FluxPipeline):
        self.pipeline, self.channels = pipeline, 16

    def ids(self, text: str) -> list[int]:
        return self.pipeline.tokenizer_2(text).input_ids

    def encode_text(self, texts: list[str]) -> Tensors:
        text, pooled, _ = self.pipeline.encode_prompt(texts, max_sequence_length=self.tokens)
        return {"text": text, "pooled": pooled}

    def predict(self, latents: torch.Tensor, times: torch.Tensor, conditioning: Tensors) -> torch.Tensor:
        pipeline, (batch, _, height, width) = self.pipeline, latents.shape
        position_ids = pipeline._prepare_latent_image_ids(batch, height // 2, width // 2, "cpu", torch.float32)
        guidance = torch.full((batch,), TRAINING_GUIDANCE)
        packed = pipeline.transformer(pipeline._pack_latents(latents, *latents.shape), conditioning["text"], conditioning["pooled"], times / 1000, position_ids, torch.zeros(self.tokens, 3), guidance)
        return pipeline._unpack_latents(packed.sample, height, width, 1)

    def encode(self, pixels: torch.Tensor) -> torch.Tensor:
        vae = self.pipeline.vae
        return (vae.encode(pixels).latent_dist.mean - vae.config.shift_factor) * vae.config.scaling_factor


class Klein:
    tokens, thinks = 48, False

    def __init__(self, pipeline: diffusers.Flux2KleinPipeline):
        self.pipeline, self.channels = pipeline, pipeline.transformer.config.in_channels

    def ids(self, text: str) -> list[int]:
        tokenizer = self.pipeline.tokenizer
        return tokenizer(tokenizer.apply_chat_template([{"role": "user", "content": text}], tokenize=False, add_generation_prompt=True, enable_thinking=self.thinks)).input_ids

    def encode_text(self, texts: list[str]) -> Tensors:
        return {"text": self.pipeline.encode_prompt(texts, max_sequence_length=self.tokens)[0]}

    def predict(self, latents: torch.Tensor, times: torch.Tensor, conditioning: Tensors) -> torch.Tensor:
        pipeline = self.pipeline
        position_ids = pipeline._prepare_latent_ids(latents), pipeline._prepare_text_ids(conditioning["text"])
        return pipeline.transformer(pipeline._pack_latents(latents), conditioning["text"], times / 1000, *position_ids).sample.mT.reshape(latents.shape)

    def encode(self, pixels: torch.Tensor) -> torch.Tensor:
        return self.pipeline._encode_vae_image(pixels, None)


class ZImage(Flux1):
    """Each text has a length of its own."""

    tokens, thinks, ids = 100, True, Klein.ids

    def encode_text(self, texts: list[str]) -> Tensors:
        states = self.pipeline.encode_prompt(list(texts), do_classifier_free_guidance=False, max_sequence_length=self.tokens)[0]
        return {str(index): each[None] for index, each in enumerate(states)}

    def predict(self, latents: torch.Tensor, times: torch.Tensor, conditioning: Tensors) -> torch.Tensor:
        texts = [each[0] for each in conditioning.values()]
        return -torch.stack(self.pipeline.transformer(list(latents.unsqueeze(2)), 1 - times / 1000, texts).sample).squeeze(2)


class Flux3(Klein):
    tokens, thinks = 160, True

    def ids(self, text: str) -> list[int]:
        processor = self.pipeline.tokenizer
        return processor.tokenizer(processor.apply_chat_template([{"role": "user", "content": text}], tokenize=False, add_generation_prompt=True)).input_ids

    def encode_text(self, texts: list[str]) -> Tensors:
        encode = encoders.Flux3TextEncoderStep._get_qwen3_vl_prompt_embeds
        return {str(index): encode(self.pipeline.text_encoder, self.pipeline.tokenizer, text, max_sequence_length=self.tokens) for index, text in enumerate(texts)}

    def predict(self, latents: torch.Tensor, times: torch.Tensor, conditioning: Tensors) -> torch.Tensor:
        """As SimpleTuner trains the distilled model, with the time itself as the target."""
        image_ids, outputs = before_denoise._prepare_image_ids(*latents.shape[2:], 0.5), []
        for one, sigma, text in zip(latents.split(1), times.split(1), conditioning.values()):
            text_ids = before_denoise.Flux3TextRoPEInputsStep._prepare_text_ids(text)
            outputs.append(self.pipeline.transformer(one.flatten(2).mT, text, sigma / 1000, image_ids, text_ids, target_timestep=sigma / 1000).sample)
        return torch.cat(outputs).mT.reshape(latents.shape)

    def encode(self, pixels: torch.Tensor) -> torch.Tensor:
        vae = self.pipeline.vae
        patches = encoders.Flux3VaeEncoderStep._patchify_latents(vae.encode(pixels).latent_dist.mode())
        return (patches - vae.bn.running_mean[:, None, None]) / (vae.bn.running_var[:, None, None] + vae.config.batch_norm_eps).sqrt()


def record_gradients(model: Flux1 | Klein, record: Tensors, captions: list[str], prefix: str) -> None:
    """The loss of diffusers' DreamBooth examples, with no weighting."""
    networks = {name: each for name, each in model.pipeline.components.items() if name.startswith(("transformer", "text_encoder"))}
    sigmas = record["times"].view(-1, 1, 1, 1) / 1000
    prediction = model.predict((1 - sigmas) * record["latents"] + sigmas * record["noise"], record["times"], model.encode_text(captions))
    loss = torch.nn.functional.mse_loss(prediction, record["noise"] - record["latents"])
    loss.backward()
    record[f"{prefix}/loss"] = loss.detach()
    for component, network in networks.items():
        for path, parameter in network.named_parameters():
            name = f"{component}.{path.replace('.default', '').replace('.language_model', '')}"
            if parameter.grad is not None and not name.endswith("_pad_token"):  # Burnish does not train those.
                record[f"{prefix}/gradient/{name}"] = parameter.grad[:4] if parameter.numel() > LARGEST_GRADIENT else parameter.grad
            if "lora_" in name:
                record[f"{prefix}/start/{name}"] = parameter.detach()
        network.zero_grad()
        network.requires_grad_(False)


def kohya_lora(model: Flux1 | Klein) -> Tensors:
    """As kohya trains one, with a single LoRA over q, k and v."""
    is_klein, width = isinstance(model, Klein), 32
    hidden = 3 * width if is_klein else 4 * width
    widened = 2 * hidden if is_klein else hidden
    shapes = {"single_blocks_1_linear1": (3 * width + widened, width), "single_blocks_0_linear2": (width, width + hidden)}
    for side in ("img", "txt"):
        block = {"attn_qkv": (3 * width, width), "attn_proj": (width, width), "mlp_0": (widened, width), "mlp_2": (width, hidden)}
        block |= {} if is_klein else {"mod_lin": (6 * width, width)}
        shapes |= {f"double_blocks_0_{side}_{name}": shape for name, shape in block.items()}
    parts = lambda rows, columns: {"lora_down.weight": torch.randn(2, columns) / 4, "lora_up.weight": torch.randn(rows, 2) / 4, "alpha": torch.tensor(3.0)}
    return {f"lora_unet_{name}.{part}": tensor for name, shape in shapes.items() for part, tensor in parts(*shape).items()}


def toolkit_lora(model: ZImage | Flux3) -> Tensors:
    """As ai-toolkit writes one, in names that ComfyUI reads."""
    if isinstance(model, ZImage):
        shapes = {"layers.1.attention.to_q": (32, 32), "layers.0.attention.to_out.0": (32, 32), "layers.0.adaLN_modulation.0": (128, 32), "noise_refiner.0.feed_forward.w3": (85, 32)}
    else:
        shapes = {"single_blocks.1.q_proj": (32, 32), "single_blocks.0.mlp_in": (96, 32), "content_mode_blocks.image.0.attn_out": (32, 32), "txt_mode_blocks.0.v_proj": (32, 32)}
    parts = lambda rows, columns: {"lora_A.weight": torch.randn(2, columns) / 3, "lora_B.weight": torch.randn(rows, 2) / 3}
    return {f"diffusion_model.{name}.{part}": tensor for name, shape in shapes.items() for part, tensor in parts(*shape).items()}


def record_editing(folder: Path) -> None:
    pipeline, sizes = load_flow_pipeline(folder / "model"), [(80, 64), (64, 96)]
    if isinstance(pipeline, diffusers.FluxPipeline):
        pipeline, sizes = diffusers.FluxKontextPipeline(**pipeline.components), sizes[:1]
    files = sorted((ROOT / "tests/fixtures/thin").glob("*.png"))
    references = [Image.open(file).convert("RGB").resize(size) for file, size in zip(files, sizes)]
    record = {f"reference/{index}": torch.from_numpy(np.array(each)) for index, each in enumerate(references)}
    outputs = []
    pipeline.transformer.register_forward_hook(lambda _module, _inputs, output: outputs.append(output[0]))
    record["edited"] = torch.from_numpy(generate_with_flow(pipeline, OBLONG, references))
    save(record | {"first tokens": outputs[0][:, :40]}, folder / "editing.safetensors")


def record_flow(folder: Path, shapes: Model, kind: type, samples: list[Sample]) -> None:
    save_model(folder / "model", shapes)
    torch.manual_seed(1)
    model, captions = kind(load_flow_pipeline(folder / "model")), [*CAPTIONS, TEXTS[-1]]
    save({str(index): torch.from_numpy(generate_with_flow(model.pipeline, each)) for index, each in enumerate(samples)}, folder / "samples.safetensors")

    shape = (len(captions), model.channels, 6, 4)
    record = {"latents": torch.randn(shape), "noise": torch.randn(shape), "times": torch.tensor([1000, 420.5, 3, 750]), "pixels": torch.rand(1, 3, 16, 24) * 2 - 1}
    with torch.no_grad():
        conditioning = model.encode_text(captions)
        record |= {f"told/{name}": each for name, each in conditioning.items() if not name.isdigit()}
        record |= {"prediction": model.predict(record["latents"], record["times"], conditioning), "encoding": model.encode(record["pixels"])}
    record_gradients(model, record, captions, "full")
    linear = [name for name, each in model.pipeline.transformer.named_modules() if isinstance(each, torch.nn.Linear)]
    inject_adapter_in_model(LoraConfig(r=2, lora_alpha=3, target_modules=linear, init_lora_weights=False), model.pipeline.transformer)
    record_gradients(model, record, captions, "lora")

    save(toolkit_lora(model) if isinstance(model, ZImage | Flux3) else kohya_lora(model), folder / "kohya.safetensors")
    pipeline = load_flow_pipeline(folder / "model")
    load_lora(pipeline, folder / "kohya.safetensors")
    record["with kohya"] = torch.from_numpy(generate_with_flow(pipeline, samples[0]))
    save(record, folder / "flow.safetensors")
    inputs = {"captions": captions, "samples": [asdict(each) for each in samples], "tokens": model.tokens, "edit": asdict(OBLONG), "training_guidance": TRAINING_GUIDANCE}
    write_inputs(folder, inputs, model.ids)
    if not isinstance(model, ZImage):
        record_editing(folder)


def write_inputs(folder: Path, inputs: dict, ids_of) -> None:
    (folder / "inputs.json").write_text(json.dumps(inputs | {"ids": [[text, ids_of(text)] for text in ALL_TEXTS]}) + "\n")


@torch.no_grad()
def record_t5(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    tokenizer, encoder = AutoTokenizer.from_pretrained("google/flan-t5-small"), T5EncoderModel.from_pretrained("google/flan-t5-small")
    ids = tokenizer([" ".join(TEXTS[:9])], padding="max_length", max_length=512, return_tensors="pt").input_ids
    save({"ids": ids, "every eighth state": encoder(ids).last_hidden_state[:, ::8]}, folder / "t5.safetensors")
    write_inputs(folder, {}, lambda text: tokenizer(text).input_ids)


RECORDINGS = {
    "tiny-flux1": partial(record_flow, shapes=TINY_FLUX1, kind=Flux1, samples=SAMPLES),
    "tiny-klein": partial(record_flow, shapes=TINY_KLEIN, kind=Klein, samples=[*SAMPLES, WITH_NEGATIVE]),
    "tiny-flux3": partial(record_flow, shapes=TINY_DISTILLED_FLUX3, kind=Flux3, samples=[*SAMPLES, OBLONG]),
    "tiny-z-image": partial(record_flow, shapes=TINY_Z_IMAGE, kind=ZImage, samples=[*SAMPLES, WITH_NEGATIVE, OBLONG]),
    "flan-t5-small": record_t5,
}

if __name__ == "__main__":
    for name in sys.argv[1:] or RECORDINGS:
        RECORDINGS[name](GOLDEN / name)
