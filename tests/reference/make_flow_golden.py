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
from diffusers.modular_pipelines.anima.encoders import AnimaTextEncoderStep, encode_vae_image
from diffusers.modular_pipelines.flux3 import before_denoise, encoders
from flow_common import generate_with_flow, load_flow_pipeline, load_lora
from golden import CAPTIONS, TEXTS, Tensors, save
from peft import LoraConfig, inject_adapter_in_model
from PIL import Image
from random_flow import QWEN_TEXTS, TINY_ANIMA, TINY_DISTILLED_FLUX3, TINY_FLUX1, TINY_KLEIN, TINY_KREA2, TINY_QWEN21, TINY_Z_IMAGE, Model, save_model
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


class Anima:
    """These three take one example at a time. Their Qwen tokenizer is Z-Image's, so its ids are not recorded again."""

    tokens, ids = 24, None
    adapted = {"blocks.1.self_attn.q_proj": (32, 32), "blocks.0.cross_attn.output_proj": (32, 32), "blocks.0.mlp.layer1": (48, 32), "llm_adapter.blocks.0.self_attn.q_proj": (16, 16)}

    def __init__(self, pipeline: diffusers.AnimaModularPipeline):
        self.pipeline, self.channels = pipeline, pipeline.vae.config.z_dim

    def encode_text(self, texts: list[str]) -> Tensors:
        return {str(index): self.encode_one(text) for index, text in enumerate(texts)}

    def predict(self, latents: torch.Tensor, times: torch.Tensor, conditioning: Tensors) -> torch.Tensor:
        return torch.cat([self.predict_one(*each) for each in zip(latents.split(1), (times / 1000).split(1), conditioning.values())])

    def encode(self, pixels: torch.Tensor) -> torch.Tensor:
        return encode_vae_image(pixels, self.pipeline.vae, None, "cpu", torch.float32, self.channels).squeeze(2)

    def encode_one(self, text: str) -> torch.Tensor:
        given = AnimaTextEncoderStep.encode_prompt(self.pipeline, text, prepare_unconditional_embeds=False, max_sequence_length=self.tokens)
        return self.pipeline.text_conditioner(given["qwen_prompt_embeds"], given["t5_input_ids"], given["t5_attention_mask"], given["qwen_attention_mask"])

    def predict_one(self, latents: torch.Tensor, sigma: torch.Tensor, text: torch.Tensor) -> torch.Tensor:
        return self.pipeline.transformer(latents.unsqueeze(2), sigma, text, padding_mask=torch.zeros(1, 1, 8, 8)).sample.squeeze(2)


class Krea2(Anima):
    tokens = 48
    adapted = {"blocks.1.attn.wk": (24, 48), "blocks.0.attn.gate": (48, 48), "blocks.0.mlp.gate": (32, 48), "txtfusion.refiner_blocks.0.attn.wo": (8, 8), "tproj.1": (288, 48)}

    def encode_one(self, text: str) -> tuple[torch.Tensor, torch.Tensor]:
        return self.pipeline.encode_prompt(text, max_sequence_length=self.tokens)

    def predict_one(self, latents: torch.Tensor, sigma: torch.Tensor, text: tuple[torch.Tensor, torch.Tensor]) -> torch.Tensor:
        pipeline, (height, width), scale = self.pipeline, latents.shape[2:], self.pipeline.vae_scale_factor
        positions = pipeline.prepare_position_ids(self.tokens, height // 2, width // 2, "cpu")
        packed = pipeline.transformer(pipeline._pack_latents(latents, *latents.shape), text[0], sigma, positions, text[1]).sample
        return pipeline._unpack_latents(packed, scale * height, scale * width).squeeze(2)


class Qwen21(Anima):
    tokens = 4096  # Its pipeline cuts no text.
    adapted = {"transformer_blocks.1.attn.to_q": (32, 32), "transformer_blocks.0.img_mlp.gate_layer": (64, 32), "transformer_blocks.0.img_mlp.proj": (64, 32)}

    def encode(self, pixels: torch.Tensor) -> torch.Tensor:
        return super().encode(torch.cat([pixels, torch.ones_like(pixels[:, :1])], 1))

    def encode_one(self, text: str) -> torch.Tensor:
        return self.pipeline.encode_prompt(text)[0]

    def predict_one(self, latents: torch.Tensor, sigma: torch.Tensor, text: torch.Tensor) -> torch.Tensor:
        tokens = latents.flatten(2).mT
        is_image = torch.arange(text.shape[1] + tokens.shape[1] // 4)[None] >= text.shape[1]
        output = self.pipeline.transformer(tokens, text, sigma, [[(1, *latents.shape[2:])]], is_image).sample
        return output[:, text.shape[1] :].mT.reshape(latents.shape)


def record_gradients(model: Flux1 | Klein, record: Tensors, captions: list[str], prefix: str) -> None:
    """The loss of diffusers' DreamBooth examples, with no weighting."""
    networks = {name: each for name, each in model.pipeline.components.items() if name.startswith(("transformer", "text_"))}
    sigmas = record["times"].view(-1, 1, 1, 1) / 1000
    prediction = model.predict((1 - sigmas) * record["latents"] + sigmas * record["noise"], record["times"], model.encode_text(captions))
    loss = torch.nn.functional.mse_loss(prediction, record["noise"] - record["latents"])
    loss.backward()
    record[f"{prefix}/loss"] = loss.detach()
    for component, network in networks.items():
        for path, parameter in network.named_parameters():
            head = "model." if type(network).__name__ in ("Qwen3Model", "Qwen3VLModel") else ""
            name = f"{component}.{head}{path}".replace(".default", "").replace(".language_model", "")
            if parameter.grad is not None and not name.endswith(("_pad_token", "scale_shift_table")):  # Burnish does not train those.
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


def toolkit_lora(model: ZImage | Flux3 | Anima) -> Tensors:
    """As ai-toolkit writes one, in names that ComfyUI reads."""
    if isinstance(model, Anima):
        shapes = model.adapted
    elif isinstance(model, ZImage):
        shapes = {"layers.1.attention.to_q": (32, 32), "layers.0.attention.to_out.0": (32, 32), "layers.0.adaLN_modulation.0": (128, 32), "noise_refiner.0.feed_forward.w3": (85, 32)}
    else:
        shapes = {"single_blocks.1.q_proj": (32, 32), "single_blocks.0.mlp_in": (96, 32), "content_mode_blocks.image.0.attn_out": (32, 32), "txt_mode_blocks.0.v_proj": (32, 32)}
    parts = lambda rows, columns: {"lora_A.weight": torch.randn(2, columns) / 3, "lora_B.weight": torch.randn(rows, 2) / 3}
    prefix = "transformer" if isinstance(model, Qwen21) else "diffusion_model"
    return {f"{prefix}.{name}.{part}": tensor for name, shape in shapes.items() for part, tensor in parts(*shape).items()}


def record_editing(folder: Path) -> None:
    pipeline, sizes = load_flow_pipeline(folder / "model"), [(80, 64), (64, 96)]
    if isinstance(pipeline, diffusers.FluxPipeline):
        pipeline, sizes = diffusers.FluxKontextPipeline(**pipeline.components), sizes[:1]
    files = sorted((ROOT / "tests/fixtures/thin").glob("*.png"))
    references = [Image.open(file).convert("RGB").resize(size) for file, size in zip(files, sizes)]
    if isinstance(pipeline, diffusers.QwenImage21Pipeline):
        references[0].putalpha(Image.linear_gradient("L").resize(sizes[0]))
    record = {f"reference/{index}": torch.from_numpy(np.array(each)) for index, each in enumerate(references)}
    outputs = []
    pipeline.transformer.register_forward_hook(lambda _module, _inputs, output: outputs.append(output[0]))
    record["edited"] = torch.from_numpy(generate_with_flow(pipeline, OBLONG, references))
    first = -OBLONG.width * OBLONG.height // pipeline.vae_scale_factor**2 if isinstance(pipeline, diffusers.QwenImage21Pipeline) else 0
    save(record | {"first tokens": outputs[0][:, first : first + 40]}, folder / "editing.safetensors")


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

    save(toolkit_lora(model) if isinstance(model, ZImage | Flux3 | Anima) else kohya_lora(model), folder / "kohya.safetensors")
    pipeline = load_flow_pipeline(folder / "model")
    load_lora(pipeline, folder / "kohya.safetensors")
    record["with kohya"] = torch.from_numpy(generate_with_flow(pipeline, samples[0]))
    save(record, folder / "flow.safetensors")
    inputs = {"captions": captions, "samples": [asdict(each) for each in samples], "tokens": model.tokens, "edit": asdict(OBLONG), "training_guidance": TRAINING_GUIDANCE}
    write_inputs(folder, inputs, model.ids)
    if kind not in (ZImage, Anima, Krea2):
        record_editing(folder)


def write_inputs(folder: Path, inputs: dict, ids_of) -> None:
    ids = {"ids": [[text, ids_of(text)] for text in ALL_TEXTS]} if ids_of else {}
    (folder / "inputs.json").write_text(json.dumps(inputs | ids) + "\n")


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
    "tiny-anima": partial(record_flow, shapes=TINY_ANIMA, kind=Anima, samples=[*SAMPLES, WITH_NEGATIVE, OBLONG]),
    "tiny-krea2": partial(record_flow, shapes=TINY_KREA2, kind=Krea2, samples=[*SAMPLES, WITH_NEGATIVE, OBLONG]),
    "tiny-qwen21": partial(record_flow, shapes=TINY_QWEN21, kind=Qwen21, samples=[*SAMPLES, WITH_NEGATIVE, OBLONG]),
    "flan-t5-small": record_t5,
}

if __name__ == "__main__":
    for name in sys.argv[1:] or RECORDINGS:
        RECORDINGS[name](GOLDEN / name)
