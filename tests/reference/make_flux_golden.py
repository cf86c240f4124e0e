"""Writes FLUX's part of tests/golden: a tiny model of each kind, and what the real flan-t5-small makes of some texts."""

import json
from dataclasses import asdict
from pathlib import Path

import diffusers
import torch
from common import ROOT, Sample, load_pipeline
from flux_common import generate_with_flux, load_lora
from golden import CAPTIONS, TEXTS, Tensors, save
from peft import LoraConfig, inject_adapter_in_model
from random_flux import QWEN_TEXTS, TINY_FLUX1, TINY_KLEIN, save_flux
from transformers import AutoTokenizer, T5EncoderModel

GOLDEN = ROOT / "tests/golden"
TOKENS = 48
TRAINING_GUIDANCE = 1.5
# Of two combining marks in a row, transformers' T5 tokenizer drops one, and SentencePiece does not.
ALL_TEXTS = [*(each.replace("\u0323", "") for each in TEXTS), *QWEN_TEXTS, "a</s>b <extra_id_0> <extra_id_99>x <pad><unk>", "ﬁne Ｆｕｌｌ ™ №5 …"]
SAMPLES = [
    Sample("water", "euler", 6, 3.5, 1, 32, 32),
    Sample("Café, ¡fire!", "euler", 4, 1.0, 2, 40, 24),
    Sample("far too long " * 300, "euler", 12, 2.0, 3, 24, 32),
]


class Flux1:
    def __init__(self, pipeline: diffusers.FluxPipeline):
        self.pipeline, self.channels = pipeline, 16

    def ids(self, text: str) -> list[int]:
        return self.pipeline.tokenizer_2(text).input_ids

    def encode_text(self, texts: list[str]) -> Tensors:
        text, pooled, _ = self.pipeline.encode_prompt(texts, max_sequence_length=TOKENS)
        return {"text": text, "pooled": pooled}

    def predict(self, latents: torch.Tensor, times: torch.Tensor, conditioning: Tensors) -> torch.Tensor:
        pipeline, (batch, _, height, width) = self.pipeline, latents.shape
        position_ids = pipeline._prepare_latent_image_ids(batch, height // 2, width // 2, "cpu", torch.float32)
        guidance = torch.full((batch,), TRAINING_GUIDANCE)
        packed = pipeline.transformer(pipeline._pack_latents(latents, *latents.shape), conditioning["text"], conditioning["pooled"], times / 1000, position_ids, torch.zeros(TOKENS, 3), guidance)
        return pipeline._unpack_latents(packed.sample, height, width, 1)

    def encode(self, pixels: torch.Tensor) -> torch.Tensor:
        vae = self.pipeline.vae
        return (vae.encode(pixels).latent_dist.mean - vae.config.shift_factor) * vae.config.scaling_factor


class Klein:
    def __init__(self, pipeline: diffusers.Flux2KleinPipeline):
        self.pipeline, self.channels = pipeline, pipeline.transformer.config.in_channels

    def ids(self, text: str) -> list[int]:
        tokenizer = self.pipeline.tokenizer
        return tokenizer(tokenizer.apply_chat_template([{"role": "user", "content": text}], tokenize=False, add_generation_prompt=True, enable_thinking=False)).input_ids

    def encode_text(self, texts: list[str]) -> Tensors:
        return {"text": self.pipeline.encode_prompt(texts, max_sequence_length=TOKENS)[0]}

    def predict(self, latents: torch.Tensor, times: torch.Tensor, conditioning: Tensors) -> torch.Tensor:
        pipeline = self.pipeline
        position_ids = pipeline._prepare_latent_ids(latents), pipeline._prepare_text_ids(conditioning["text"])
        return pipeline.transformer(pipeline._pack_latents(latents), conditioning["text"], times / 1000, *position_ids).sample.mT.reshape(latents.shape)

    def encode(self, pixels: torch.Tensor) -> torch.Tensor:
        return self.pipeline._encode_vae_image(pixels, None)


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
            name = f"{component}.{path.replace('.default', '')}"
            if parameter.grad is not None:
                record[f"{prefix}/gradient/{name}"] = parameter.grad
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


def record_flux(folder: Path, shapes: dict, kind: type, samples: list[Sample]) -> None:
    save_flux(folder / "model", shapes)
    torch.manual_seed(1)
    model, captions = kind(load_pipeline(folder / "model")), [*CAPTIONS, TEXTS[-1]]
    save({str(index): torch.from_numpy(generate_with_flux(model.pipeline, each)) for index, each in enumerate(samples)}, folder / "samples.safetensors")

    shape = (len(captions), model.channels, 6, 4)
    record = {"latents": torch.randn(shape), "noise": torch.randn(shape), "times": torch.tensor([1000, 420.5, 3, 750]), "pixels": torch.rand(1, 3, 16, 24) * 2 - 1}
    with torch.no_grad():
        conditioning = model.encode_text(captions)
        record |= {f"told/{name}": each for name, each in conditioning.items()}
        record |= {"prediction": model.predict(record["latents"], record["times"], conditioning), "encoding": model.encode(record["pixels"])}
    record_gradients(model, record, captions, "full")
    linear = [name for name, each in model.pipeline.transformer.named_modules() if isinstance(each, torch.nn.Linear)]
    inject_adapter_in_model(LoraConfig(r=2, lora_alpha=3, target_modules=linear, init_lora_weights=False), model.pipeline.transformer)
    record_gradients(model, record, captions, "lora")

    save(kohya_lora(model), folder / "kohya.safetensors")
    pipeline = load_pipeline(folder / "model")
    load_lora(pipeline, folder / "kohya.safetensors")
    record["with kohya"] = torch.from_numpy(generate_with_flux(pipeline, samples[0]))
    save(record, folder / "flux.safetensors")
    inputs = {"captions": captions, "samples": [asdict(each) for each in samples], "tokens": TOKENS, "training_guidance": TRAINING_GUIDANCE}
    write_inputs(folder, inputs, model.ids)


def write_inputs(folder: Path, inputs: dict, ids_of) -> None:
    (folder / "inputs.json").write_text(json.dumps(inputs | {"ids": [[text, ids_of(text)] for text in ALL_TEXTS]}) + "\n")


@torch.no_grad()
def record_t5(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    tokenizer, encoder = AutoTokenizer.from_pretrained("google/flan-t5-small"), T5EncoderModel.from_pretrained("google/flan-t5-small")
    ids = tokenizer([" ".join(TEXTS[:9])], padding="max_length", max_length=512, return_tensors="pt").input_ids
    save({"ids": ids, "every eighth state": encoder(ids).last_hidden_state[:, ::8]}, folder / "t5.safetensors")
    write_inputs(folder, {}, lambda text: tokenizer(text).input_ids)


if __name__ == "__main__":
    record_flux(GOLDEN / "tiny-flux1", TINY_FLUX1, Flux1, SAMPLES)
    record_flux(GOLDEN / "tiny-klein", TINY_KLEIN, Klein, [*SAMPLES, Sample("tree", "euler", 5, 4.0, 4, 32, 32, negative="one")])
    record_t5(GOLDEN / "flan-t5-small")
