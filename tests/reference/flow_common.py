"""Running diffusers' flow-matching pipelines as Burnish's options describe a job."""

import inspect
from collections.abc import Callable
from pathlib import Path

import diffusers
import numpy as np
import torch
from common import Sample, load_pipeline
from diffusers.loaders import lora_pipeline
from PIL import Image

Pipeline = diffusers.DiffusionPipeline | diffusers.ModularPipeline


def load_flow_pipeline(folder: Path) -> Pipeline:
    """A modular one is left without its prompt rewriter."""
    if (folder / "model_index.json").exists():
        return load_pipeline(folder)
    blocks = diffusers.ModularPipeline.from_pretrained(str(folder)).blocks
    blocks.sub_blocks.pop("prompt_upsampler")
    pipeline = blocks.init_pipeline(str(folder))
    pipeline.load_components(dtype=torch.float32)
    pipeline.set_progress_bar_config(disable=True)
    return pipeline


def guidance_arguments(pipeline: Pipeline, sample: Sample) -> dict[str, object]:
    if isinstance(pipeline, diffusers.Flux3DistilledModularPipeline):
        return {}
    if isinstance(pipeline, diffusers.Flux3ModularPipeline):
        pipeline.update_components(guider=diffusers.ClassifierFreeGuidance(sample.guidance))
        return {"negative_prompt": sample.negative}
    if isinstance(pipeline, diffusers.ZImagePipeline):  # Its scale counts from 0.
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
    if isinstance(pipeline, diffusers.ModularPipeline):
        stride = min(4, (pipeline.text_encoder.config.text_config.num_hidden_layers - 1) // 8)  # As Burnish reads a shortened encoder.
        more |= {"output": "images", "text_encoder_out_layers": [stride * state for state in range(1, 9)]}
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
