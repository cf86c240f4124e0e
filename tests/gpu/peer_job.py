"""A whole LoRA job in diffusers and PEFT: encode the dataset, sample, train, sample again and save. Then a profile of one more step."""

import argparse
import json
import time
from pathlib import Path
from typing import Any

import diffusers
import torch
from diffusers.image_processor import VaeImageProcessor
from diffusers.modular_pipelines.anima.encoders import AnimaTextEncoderStep, encode_vae_image
from diffusers.modular_pipelines.flux3 import encoders
from peer import DTYPES, Batch, add_lora, anima_batch, autocast, compile_blocks, flux3_batch, krea2_batch, qwen21_batch, training_step
from peft import get_peft_model_state_dict
from PIL import Image
from safetensors.torch import save_file
from transformers import AutoTokenizer, Qwen2Tokenizer, Qwen3VLForConditionalGeneration

Encoded = tuple[Batch, dict[str, Any]]  # With the pipeline's arguments for a sample of the same caption.


def encode_sdxl(pipeline: diffusers.StableDiffusionXLPipeline, pixels: torch.Tensor, caption: str) -> Encoded:
    text, negative, pooled, negative_pooled = pipeline.encode_prompt(caption)
    latents = pipeline.vae.encode(pixels).latent_dist.sample() * pipeline.vae.config.scaling_factor
    added = {"text_embeds": pooled, "time_ids": text.new_tensor([[*pixels.shape[2:], 0, 0, *pixels.shape[2:]]])}
    prompt = {"prompt_embeds": text, "negative_prompt_embeds": negative, "pooled_prompt_embeds": pooled, "negative_pooled_prompt_embeds": negative_pooled}
    return Batch(latents, {"encoder_hidden_states": text, "added_cond_kwargs": added}), prompt


def encode_klein(pipeline: diffusers.Flux2KleinPipeline, pixels: torch.Tensor, caption: str) -> Encoded:
    text, text_ids = pipeline.encode_prompt(caption)
    latents = pipeline._encode_vae_image(pixels, generator=None)
    conditioning = {"encoder_hidden_states": text, "txt_ids": text_ids, "img_ids": pipeline._prepare_latent_ids(latents).to(latents.device)}
    return Batch(pipeline._pack_latents(latents).contiguous(), conditioning), {"prompt_embeds": text}


def encode_flux1(pipeline: diffusers.FluxPipeline, pixels: torch.Tensor, caption: str) -> Encoded:
    text, pooled, text_ids = pipeline.encode_prompt(caption, None)
    latents = (pipeline.vae.encode(pixels).latent_dist.sample() - pipeline.vae.config.shift_factor) * pipeline.vae.config.scaling_factor
    image_ids = pipeline._prepare_latent_image_ids(1, latents.shape[2] // 2, latents.shape[3] // 2, latents.device, latents.dtype)
    conditioning = {"encoder_hidden_states": text, "pooled_projections": pooled, "txt_ids": text_ids, "img_ids": image_ids, "guidance": text.new_ones(1)}
    return Batch(pipeline._pack_latents(latents, *latents.shape), conditioning), {"prompt_embeds": text, "pooled_prompt_embeds": pooled}


def encode_flux3(pipeline: diffusers.Flux3ModularPipeline, pixels: torch.Tensor, caption: str) -> Encoded:
    text, negative = (encoders.Flux3TextEncoderStep._get_qwen3_vl_prompt_embeds(pipeline.text_encoder, pipeline.tokenizer, each) for each in (caption, ""))
    patches, stats = encoders.Flux3VaeEncoderStep._patchify_latents(pipeline.vae.encode(pixels).latent_dist.mode()), pipeline.vae.bn
    latents = (patches - stats.running_mean[:, None, None]) / (stats.running_var[:, None, None] + stats.eps).sqrt()
    return flux3_batch(latents, text), {"prompt_embeds": text, "negative_prompt_embeds": negative}


def encode_z_image(pipeline: diffusers.ZImagePipeline, pixels: torch.Tensor, caption: str) -> Encoded:
    text, negative = pipeline.encode_prompt(caption)
    latents = (pipeline.vae.encode(pixels).latent_dist.sample() - pipeline.vae.config.shift_factor) * pipeline.vae.config.scaling_factor
    return Batch(latents, {"cap_feats": text}), {"prompt_embeds": text, "negative_prompt_embeds": negative}


def wan_latents(pipeline: diffusers.DiffusionPipeline, pixels: torch.Tensor) -> torch.Tensor:
    return encode_vae_image(pixels, pipeline.vae, None, pixels.device, pixels.dtype, pipeline.vae.config.z_dim).squeeze(2)


def encode_anima(pipeline: diffusers.AnimaModularPipeline, pixels: torch.Tensor, caption: str) -> Encoded:
    given = AnimaTextEncoderStep.encode_prompt(pipeline, caption)
    text = pipeline.text_conditioner(given["qwen_prompt_embeds"], given["t5_input_ids"])
    return anima_batch(wan_latents(pipeline, pixels), text), given


def encode_krea2(pipeline: diffusers.Krea2Pipeline, pixels: torch.Tensor, caption: str) -> Encoded:
    """Its pipeline takes a negative prompt of the same length, so the prompt stands in for that."""
    text, mask = pipeline.encode_prompt(caption)
    text, mask = text[:, mask[0]], mask[:, mask[0]]
    prompt = {"prompt_embeds": text, "prompt_embeds_mask": mask, "negative_prompt_embeds": text, "negative_prompt_embeds_mask": mask}
    return krea2_batch(wan_latents(pipeline, pixels), text), prompt


def encode_qwen21(pipeline: diffusers.QwenImage21Pipeline, pixels: torch.Tensor, caption: str) -> Encoded:
    text = pipeline.encode_prompt(caption)[0]
    return qwen21_batch(wan_latents(pipeline, torch.cat([pixels, torch.ones_like(pixels[:, :1])], 1)), text), {"prompt_embeds": text}


ENCODERS = {"StableDiffusionXLPipeline": encode_sdxl, "Flux2KleinPipeline": encode_klein, "FluxPipeline": encode_flux1,
            "Flux3ModularPipeline": encode_flux3, "ZImagePipeline": encode_z_image, "AnimaModularPipeline": encode_anima,
            "Krea2Pipeline": encode_krea2, "QwenImage21Pipeline": encode_qwen21}


class TextProcessor(Qwen2Tokenizer):
    """Stands in for Qwen3-VL's processor, which would need torchvision."""

    tokenizer = property(lambda self: self)

    def apply_chat_template(self, messages: list[dict], **options: Any) -> Any:
        result = super().apply_chat_template(messages, **options)
        return [result] if options.get("tokenize") else result


def load_modular_pipeline(folder: Path, dtype: torch.dtype) -> diffusers.ModularPipeline:
    is_anima = (folder / "text_conditioner").exists()
    blocks = diffusers.AnimaAutoBlocks() if is_anima else diffusers.Flux3AutoBlocks()
    if not is_anima:
        blocks.sub_blocks.pop("prompt_upsampler")
    pipeline = blocks.init_pipeline(str(folder))
    pipeline.load_components(["transformer", "vae", "text_encoder", *["text_conditioner", "scheduler"] * is_anima], dtype=dtype)
    pipeline.tokenizer = TextProcessor.from_pretrained(folder / ("tokenizer" if is_anima else "text_encoder"))
    if is_anima:  # The published one would need SentencePiece.
        pipeline.t5_tokenizer = AutoTokenizer.from_pretrained(Path(__file__).parents[1] / "golden/tiny-flux1/model/tokenizer_2")
    pipeline._blocks.sub_blocks.pop("text_encoder")  # Its samples are given their text already encoded.
    return pipeline


def load_pipeline(folder: Path, dtype: torch.dtype) -> diffusers.DiffusionPipeline | diffusers.ModularPipeline:
    if not (folder / "model_index.json").exists():
        return load_modular_pipeline(folder, dtype)
    if not (folder / "processor").exists():
        return diffusers.DiffusionPipeline.from_pretrained(folder, dtype=dtype)
    networks = {name: diffusers.AutoModel.from_pretrained(str(folder), subfolder=name, dtype=dtype) for name in ("transformer", "vae")}
    return diffusers.QwenImage21Pipeline(scheduler=diffusers.FlowMatchEulerDiscreteScheduler.from_pretrained(folder / "scheduler"),
                                         text_encoder=Qwen3VLForConditionalGeneration.from_pretrained(folder / "text_encoder", dtype=dtype),
                                         processor=TextProcessor.from_pretrained(folder / "processor"), **networks)


@torch.no_grad()
def encode_dataset(pipeline: diffusers.DiffusionPipeline, files: list[Path], side: int) -> tuple[list[Batch], dict[str, Any]]:
    """Returns the batches and a sample's arguments, and drops the text encoders."""
    encode, encoded = ENCODERS[type(pipeline).__name__], []
    for file in files:
        pixels = VaeImageProcessor().preprocess(Image.open(file).convert("RGB"), side, side).to(pipeline.vae.device, pipeline.vae.dtype)
        encoded.append(encode(pipeline, pixels, file.with_suffix(".txt").read_text()))
    prompt = encoded[0][1] | {"height": side, "width": side}
    if encode is encode_klein:
        prompt["negative_prompt_embeds"] = pipeline.encode_prompt("")[0]
    for name in {"text_encoder", "text_encoder_2"} & pipeline.components.keys():
        setattr(pipeline, name, None)
    return [batch for batch, _ in encoded], prompt


def run_job(options: argparse.Namespace) -> dict[str, float]:
    options.out.mkdir()
    pipeline = load_pipeline(options.model, DTYPES[options.precision]).to(options.device)
    pipeline.set_progress_bar_config(disable=True)
    files = sorted(options.data.glob("*.png"))[: options.steps]  # Burnish too encodes only what the run will use.
    batches, prompt = encode_dataset(pipeline, files, options.resolution)
    denoiser = pipeline.components.get("unet") or pipeline.transformer
    add_lora(denoiser.to(memory_format=torch.channels_last), options.rank)
    if options.gradient_checkpointing:
        denoiser.enable_gradient_checkpointing()
    if options.compile:
        compile_blocks(denoiser, options.compile)
    step = training_step(denoiser, options.precision, fused=True)

    def sample(name: str) -> None:
        with torch.compiler.set_stance("force_eager"), autocast(denoiser, options.precision):  # Two samples would not repay compiling for them.
            pipeline(**prompt, num_inference_steps=options.preview_steps).images[0].save(options.out / name)

    sample("first.png")
    with (options.out / "metrics.jsonl").open("w") as metrics:
        for index in range(options.steps):
            start = time.monotonic()
            loss = step(batches[index % len(batches)])
            print(json.dumps({"step": index + 1, "loss": loss, "seconds": time.monotonic() - start}), file=metrics, flush=True)
    sample("last.png")
    save_file(get_peft_model_state_dict(denoiser), options.out / "lora.safetensors")

    start = time.monotonic()
    with torch.profiler.profile() as profiler:
        step(batches[0])
    profiler.export_chrome_trace(str(options.out / "trace.json"))
    return {"profile_seconds": time.monotonic() - start, "trained_values": denoiser.num_parameters(only_trainable=True),
            "compiled_graphs": torch._dynamo.utils.counters["stats"]["unique_graphs"]}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for path in ("model", "data", "out"):
        parser.add_argument(path, type=Path)
    for number in ("--resolution", "--steps", "--preview-steps", "--rank"):
        parser.add_argument(number, type=int, required=True)
    parser.add_argument("--device", required=True)
    parser.add_argument("--precision", choices=DTYPES, required=True)
    parser.add_argument("--compile", metavar="BACKEND")
    parser.add_argument("--gradient-checkpointing", action="store_true")
    print(json.dumps(run_job(parser.parse_args())))
