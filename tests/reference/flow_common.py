"""Running diffusers' flow-matching pipelines as Burnish's options describe a job."""

import inspect
from collections.abc import Callable
from pathlib import Path

import diffusers
import numpy as np
import torch
from common import ROOT, Sample, load_pipeline
from diffusers.loaders import lora_pipeline
from diffusers.pipelines.qwenimage21 import pipeline_qwenimage21
from PIL import Image
from transformers import T5Tokenizer

Pipeline = diffusers.DiffusionPipeline | diffusers.ModularPipeline


def fitted_to_its_parts(pipeline: diffusers.DiffusionPipeline) -> diffusers.DiffusionPipeline:
    """Two pipelines have numbers of the published tokenizer and VAE written into them."""
    if isinstance(pipeline, diffusers.Krea2Pipeline):
        pipeline.prompt_template_encode_start_idx = len(pipeline.tokenizer(pipeline.prompt_template_encode_prefix).input_ids)
        pipeline.prompt_template_encode_num_suffix_tokens = len(pipeline.tokenizer(pipeline.prompt_template_encode_suffix).input_ids)
    if isinstance(pipeline, diffusers.QwenImage21Pipeline):
        pipeline.vae_scale_factor = 2 ** len(pipeline.vae.temperal_downsample)
        pipeline.image_processor = type(pipeline.image_processor)(vae_scale_factor=pipeline.vae_scale_factor, vae_latent_channels=pipeline.latent_channels)
    return pipeline


def load_flow_pipeline(folder: Path) -> Pipeline:
    """FLUX.3 is left without its prompt rewriter."""
    if (folder / "model_index.json").exists():
        return fitted_to_its_parts(load_pipeline(folder))
    blocks = diffusers.ModularPipeline.from_pretrained(str(folder)).blocks
    if "prompt_upsampler" in blocks.sub_blocks:
        blocks.sub_blocks.pop("prompt_upsampler")
    pipeline = blocks.init_pipeline(str(folder))
    pipeline.load_components(dtype=torch.float32)
    if isinstance(pipeline, diffusers.AnimaModularPipeline) and pipeline.t5_tokenizer is None:
        pipeline.t5_tokenizer = T5Tokenizer.from_pretrained(ROOT / "resources/t5")
    pipeline.set_progress_bar_config(disable=True)
    return pipeline


def guidance_arguments(pipeline: Pipeline, sample: Sample) -> dict[str, object]:
    if isinstance(pipeline, diffusers.Flux3DistilledModularPipeline):
        return {}
    if isinstance(pipeline, diffusers.ModularPipeline):
        pipeline.update_components(guider=diffusers.ClassifierFreeGuidance(sample.guidance))
        return {"negative_prompt": sample.negative}
    if isinstance(pipeline, diffusers.QwenImage21Pipeline):
        return {"true_cfg_scale": sample.guidance, "negative_prompt": sample.negative if sample.guidance > 1 else None}
    if isinstance(pipeline, diffusers.ZImagePipeline | diffusers.Krea2Pipeline):  # Their scale counts from 0.
        return {"guidance_scale": sample.guidance - 1, "negative_prompt": sample.negative}
    if not sample.negative:
        return {"guidance_scale": sample.guidance}
    if isinstance(pipeline, diffusers.Flux2KleinPipeline):
        return {"guidance_scale": sample.guidance, "negative_prompt_embeds": pipeline.encode_prompt(sample.negative)[0]}
    return {"guidance_scale": sample.guidance, "negative_prompt": sample.negative, "true_cfg_scale": sample.guidance}


def generate_with_flow(pipeline: Pipeline, sample: Sample, references: list[Image.Image] = [], **more: object) -> np.ndarray:
    more |= guidance_arguments(pipeline, sample) | {"width": sample.width, "height": sample.height}
    if references:
        more["image"] = references
    if isinstance(pipeline, diffusers.FluxPipeline) and not pipeline.transformer.config.guidance_embeds:
        more.setdefault("max_sequence_length", 256)  # As schnell's model card has it.
    if isinstance(pipeline, diffusers.FluxKontextPipeline):  # It would scale both images to a megapixel.
        more |= {"max_area": sample.width * sample.height, "_auto_resize": False}
    if isinstance(pipeline, diffusers.QwenImage21Pipeline):  # Likewise. It asks for each reference's size by its aspect ratio.
        pipeline_qwenimage21.calculate_dimensions = lambda _area, ratio: next((*each.size, None) for each in references if each.width / each.height == ratio)
    if isinstance(pipeline, diffusers.ModularPipeline):
        more["output"] = "images"
    if isinstance(pipeline, diffusers.Flux3ModularPipeline):
        stride = min(4, (pipeline.text_encoder.config.text_config.num_hidden_layers - 1) // 8)  # As Burnish reads a shortened encoder.
        more["text_encoder_out_layers"] = [stride * state for state in range(1, 9)]
    result = pipeline(prompt=sample.prompt, num_inference_steps=sample.steps, generator=torch.Generator().manual_seed(sample.seed), **more)
    return np.array(getattr(result, "images", result)[0])


def resized(converter: Callable, config: dict) -> Callable:
    """diffusers' converters for FLUX.1 have its width and depth written into them."""
    width = config["num_attention_heads"] * config["attention_head_dim"]
    source = inspect.getsource(inspect.getmodule(converter))
    numbers = {"3072": width, "12288": 4 * width, "range(19)": f"range({config['num_layers']})", "range(38)": f"range({config['num_single_layers']})"}
    for published, own in numbers.items():
        source = source.replace(published, str(own))
    scope = dict(vars(inspect.getmodule(converter)))
    exec(source, scope)
    return scope[converter.__name__]


def load_lora(pipeline: Pipeline, path: Path) -> None:
    if not isinstance(pipeline.transformer, diffusers.FluxTransformer2DModel):
        return pipeline.load_lora_weights(str(path))
    published = lora_pipeline._convert_kohya_flux_lora_to_diffusers
    lora_pipeline._convert_kohya_flux_lora_to_diffusers = resized(published, pipeline.transformer.config)
    pipeline.load_lora_weights(str(path))
    lora_pipeline._convert_kohya_flux_lora_to_diffusers = published
